// The list of tools, with its search, beside the one that is chosen.

import { button, byId, element, fill, notice, reporting, span, update } from "./dom.js";
import { bytes, counted, number } from "./format.js";
import * as server from "./server.js";
import { methodBadge, Trial } from "./trial.js";

const PAGE = 200;

const query = /** @type {HTMLInputElement} */ (byId("query"));
const byCost = /** @type {HTMLInputElement} */ (byId("by-cost"));
const list = byId("tool-list");
const pane = byId("tool");
const links = () => [...list.querySelectorAll("a")];

/**
 * Each tool that has been opened keeps its arguments and its call. They may be secret, so they stay in memory.
 * @type {Map<string, Trial>}
 */
const trials = new Map();
let chosen = "";
let limit = PAGE;
let searches = 0;

/** @param {string} name The tool to open. Without one, the one that was open stays, or else the first opens. */
export async function showTools(name) {
  const isNew = name !== "" && name !== chosen;
  if (isNew) choose(name);
  await Promise.all([search(), name && open(name, isNew)]);
  const first = chosen || links()[0]?.dataset.name;
  if (!name && first && !byId("tools").hidden) {
    history.replaceState(null, "", `#tools/${first}`);
    if (first !== chosen) choose(first);
    await open(first, false);
  }
}

export function focusSearch() {
  query.select();
  query.focus();
}

const focusTool = () => pane.querySelector("h2")?.focus();

/** @param {string} name */
function choose(name) {
  chosen = name;
  byId("tools-link").setAttribute("href", `#tools/${name}`);
  markChosen();
  // The form of the tool before must not be sent by mistake.
  fill(pane, trials.get(name)?.node).scrollTop = 0;
}

/**
 * @param {string} name
 * @param {boolean} takesFocus
 */
async function open(name, takesFocus) {
  const tool = await server.tool(name).catch((error) => {
    if (error instanceof server.Refusal) return error;
    throw error;
  });
  if (name !== chosen) return;
  if (tool instanceof server.Refusal) return void fill(pane, notice(tool.message));
  const trial = trials.get(name) ?? new Trial();
  trials.set(name, trial);
  await trial.show(tool);
  if (name !== chosen) return;
  if (!trial.node.isConnected) fill(pane, trial.node);
  if (takesFocus && !pane.contains(document.activeElement)) focusTool();
}

async function search() {
  const mine = ++searches;
  const page = await server.tools(query.value, byCost.checked, limit);
  if (mine !== searches) return;
  const { total, tools } = page;
  const more = button(`Show more of ${number(total - tools.length)}`, "", () => {
    limit += PAGE;
    reporting(() => search().then(() => links()[tools.length]?.focus()));
  });
  update(list, page, () => [...tools.map(row), total > tools.length && element("li", { className: "more" }, more)]);
  update(byId("found"), total, () => [total === 0 ? "No tool matches" : counted(total, "tool")]);
  markChosen();
}

/** @param {server.Row} tool */
function row(tool) {
  const parts = [methodBadge(tool), span("name", tool.name), span("cost", bytes(tool.bytes)), span("summary", tool.summary)];
  const link = element("a", { href: `#tools/${tool.name}`, title: tool.name }, ...parts);
  link.dataset.name = tool.name;
  link.onclick = () => {
    if (tool.name === chosen) focusTool();
  };
  return element("li", {}, link);
}

/** The list is one stop for Tab. The arrow keys move within it. */
function markChosen() {
  const all = links();
  const stop = all.find((link) => link.dataset.name === chosen) ?? all[0];
  for (const link of all) {
    link.ariaCurrent = link.dataset.name === chosen ? "true" : null;
    link.tabIndex = link === stop ? 0 : -1;
  }
}

/** @param {KeyboardEvent} event */
function move(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [query, ...links()];
  stops[stops.findIndex((stop) => stop === event.target) + step]?.focus();
}

let typing = Promise.resolve();
query.oninput = byCost.oninput = () => {
  limit = PAGE;
  typing = reporting(search);
};
query.onkeydown = (event) => {
  if (event.key === "Enter") typing.then(() => links()[0]?.click());
  else move(event);
};
list.onkeydown = move;
