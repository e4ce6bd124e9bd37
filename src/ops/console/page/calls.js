// The calls that are under way, and the latest that have ended.

import { badge, byId, element, fill, listing, notice, span, update } from "./dom.js";
import { latency } from "./format.js";
import { pretty } from "./json.js";
import * as server from "./server.js";

/** @type {Record<string, string>} */
const TONES = { running: "read", waiting: "read", ok: "good", failed: "bad", denied: "bad", declined: "", cancelled: "" };

/**
 * By the call's id, so that a row stays open while others come and go.
 * @type {Map<number, {row: HTMLElement, summary: HTMLElement, detail: HTMLElement}>}
 */
let rows = new Map();

export async function showCalls() {
  const [calls, list] = [await server.calls(), byId("call-list")];
  rows = new Map(calls.map((call) => [call.id, rows.get(call.id) ?? emptyRow()]));
  for (const call of calls) {
    const parts = rows.get(call.id);
    if (!parts) continue;
    update(parts.summary, call, () => summary(call));
    update(parts.detail, call.outcome, () => detail(call));
  }
  // A row that is moved loses the focus, so only those that are out of place are.
  const wanted = [...rows.values()].map(({ row }) => row);
  for (const child of [...list.children]) if (!wanted.some((row) => row === child)) child.remove();
  wanted.forEach((row, at) => list.children[at] === row || list.insertBefore(row, list.children[at] ?? null));
  if (calls.length === 0) fill(list, notice("No call has been made yet."));
}

function emptyRow() {
  const [summary, detail] = [element("summary"), element("div", { className: "call-detail" })];
  return { row: element("details", { className: "call" }, summary, detail), summary, detail };
}

/** @param {server.Call} call */
function summary(call) {
  const reason = call.outcome === "waiting" ? "A person is being asked to approve it." : call.reason;
  return [
    element("time", { dateTime: call.time, title: call.time }, new Date(call.time).toLocaleTimeString()),
    badge(TONES[call.outcome] ?? "wary", call.outcome),
    span("tool", element("code", {}, call.tool), Boolean(call.parent) && span("help", " in a script")),
    span("caller", call.caller),
    span("status", call.status?.toString()),
    span("took", latency(call.duration_ms)),
    reason && span("reason", reason),
  ];
}

/** @param {server.Call} call */
function detail(call) {
  const facts = Object.entries({
    Request: call.url && `${call.method} ${call.url}`,
    Approved: call.approved && "yes",
    Trace: call.trace_id,
  }).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, element("code", {}, value))] : []));
  const args = JSON.stringify(call.arguments ?? {});
  return [element("dl", { className: "facts" }, ...facts), listing(["Arguments"], args, pretty(args))];
}
