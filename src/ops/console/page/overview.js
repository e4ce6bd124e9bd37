// What is served: its cost in context, its warnings, and the entries that connect a client to it.

import { badge, byId, element, listing, span, table, update } from "./dom.js";
import { bytes, cost, counted, number } from "./format.js";
import { pretty } from "./json.js";
import { showScript } from "./script.js";
import * as server from "./server.js";

const TONES = { error: "bad", warning: "wary", advice: "" };

export async function showOverview() {
  const overview = await server.overview();
  const { findings, entries } = overview;
  const apis = overview.apis.join(", ");
  document.title = `${apis} · tollbridge`;
  /** @type {(id: string, draw: () => import("./dom.js").Child[]) => void} */
  const part = (id, draw) => update(byId(id), overview, draw);

  part("serving", () => [span("apis", apis), span("help", `v${overview.version}`)]);
  part("context", () => context(overview));
  part("warning-count", () => [findings.length > 0 && number(findings.length)]);
  byId("warning-count").classList.toggle("bad", overview.reload_failed);
  part("warning-table", () => [table(["Severity", "Place", "What"], findings.map(row), "Everything loaded as it was written.")]);

  const token = overview.needs_token && " A client reads its token from the variable TOLLBRIDGE_TOKEN.";
  part("address", () => ["This server speaks MCP at ", element("code", {}, overview.url), ".", token]);
  part("entries", () => entries.map(card));
  showScript(overview);
}

/** @param {server.Overview} overview */
function context({ searched, listed, listed_bytes, tool_bytes, withheld }) {
  const mode = searched
    ? `Search mode lists ${counted(listed, "tool")} in place of ${bytes(tool_bytes)}.`
    : `A client is given ${counted(listed, "tool")}.`;
  const held = withheld > 0 && element("a", { href: "#warnings", className: "withheld" }, `${counted(withheld, "tool")} withheld`);
  return [element("strong", {}, `In context: ${cost(listed_bytes)}`), mode, held];
}

/** @param {server.Finding} finding */
function row({ severity, place, message }) {
  return [badge(TONES[severity], severity), element("code", { className: "long" }, place), span("long lines", message)];
}

/** @param {server.Entry} entry */
function card({ client, place, text, note }) {
  const card = listing([client, span("help", place)], text, pretty(text));
  if (note) card.append(element("p", { className: "help note" }, note));
  return card;
}
