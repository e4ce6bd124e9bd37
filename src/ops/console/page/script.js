// The script editor.

import { byId, update } from "./dom.js";
import { Runner } from "./runner.js";

const STORAGE_KEY = "tollbridge script";

const code = /** @type {HTMLTextAreaElement} */ (byId("code"));
const access = /** @type {HTMLSelectElement} */ (byId("access"));
const lineNumbers = byId("line-numbers");
const runner = new Runner("Run", "What the script returns will show here. Its calls are real, and pass the gate as admin.");

/** @param {import("./server.js").Overview} overview */
export function showScript({ script_tools }) {
  byId("scripts-off").hidden = script_tools.length > 0;
  byId("script-bench").hidden = script_tools.length === 0;
  access.disabled = !script_tools.includes("run_write_script");
  if (access.disabled) access.value = "read";
}

/** @returns {import("./server.js").TestCall} */
function call() {
  if (access.value === "read") return { tool: "run_read_script", arguments: { code: code.value } };
  return { tool: "run_write_script", arguments: { code: code.value, dry_run: access.value === "dry-run" } };
}

/** An error names its line. */
function numberLines() {
  const count = code.value.split("\n").length;
  update(lineNumbers, count, () => [Array.from({ length: count }, (_, index) => index + 1).join("\n")]);
}

code.value = sessionStorage.getItem(STORAGE_KEY) ?? "";
code.placeholder = 'const items = await Array.fromAsync(pages("NAME", {}));\nreturn items.length;';
code.oninput = () => {
  numberLines();
  sessionStorage.setItem(STORAGE_KEY, code.value);
};
code.onscroll = () => lineNumbers.scrollTo(0, code.scrollTop);
numberLines();
byId("script-actions").append(...runner.controls);
byId("script-bench").append(runner.outcome);
runner.attach(/** @type {HTMLFormElement} */ (byId("script-form")), async () => call());
