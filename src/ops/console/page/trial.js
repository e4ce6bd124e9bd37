// One tool: what a model is told of it, and a form to call it.

import { badge, element, fill, listing } from "./dom.js";
import { argumentsEditor } from "./form.js";
import { cost } from "./format.js";
import { pretty } from "./json.js";
import { Runner } from "./runner.js";

/** @typedef {import("./server.js").Tool} Tool */

const EFFECTS = { read: "Only reads", additive: "Adds data", destructive: "May change or delete data" };

/** @param {import("./server.js").Row} tool */
export const methodBadge = (tool) => badge(`method ${tool.effect}`, tool.method ?? "TOOL");

export class Trial {
  node = element("div");
  #runner = new Runner("Call", "The request and the reply will show here. The call is real, and passes the gate as admin.");
  #shown = "";
  /** @type {import("./inputs.js").Editor | null} */
  #editor = null;

  /**
   * Where a reload has changed the tool, its form is made anew around what was typed.
   * @param {Tool} tool
   */
  async show(tool) {
    const definition = JSON.stringify(tool);
    if (definition === this.#shown) return;
    let typed;
    try {
      typed = await this.#editor?.value();
    } catch {
      // A field is half written. The next refresh tries again.
      return;
    }
    const editor = argumentsEditor(tool, typed);
    [this.#shown, this.#editor] = [definition, editor];

    const actions = element("div", { className: "actions" }, ...this.#runner.controls);
    const form = element("form", { className: "card arguments", ariaLabel: "Arguments" }, editor.node, actions);
    this.#runner.attach(form, async () => {
      const args = /** @type {Record<string, unknown>} */ ((await editor.value()) ?? {});
      return { tool: tool.name, arguments: args, secrets: textsUnder(tool.sensitive, args) };
    });
    const schema = JSON.stringify(tool.input_schema);
    const details = [element("summary", {}, "Input schema"), listing(["JSON Schema"], schema, pretty(schema))];
    const inputs = element("div", {}, form, element("details", { className: "schema" }, ...details));
    fill(
      this.node,
      element("h2", { tabIndex: -1 }, tool.name),
      element("p", { className: "route" }, methodBadge(tool), tool.path && element("code", {}, tool.path)),
      element("p", { className: "help" }, `${EFFECTS[tool.effect]} · ${cost(tool.bytes)}`),
      element("p", { className: "description" }, tool.description),
      element("div", { className: "bench" }, inputs, this.#runner.outcome),
    );
  }
}

/**
 * The strings that stand under one of `names`, at any depth.
 * @param {string[]} names
 * @param {unknown} value
 * @returns {string[]}
 */
function textsUnder(names, value, isWithin = false) {
  if (typeof value === "string") return isWithin ? [value] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, member]) => textsUnder(names, member, isWithin || names.includes(name)));
}
