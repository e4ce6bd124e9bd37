// Shows the view that the address names, and keeps it up to date.

import { showCalls } from "./calls.js";
import { byId, reporting } from "./dom.js";
import { showOverview } from "./overview.js";
import { showSessions } from "./sessions.js";
import { focusSearch, showTools } from "./tools.js";

const REFRESH_MS = 2000;

/**
 * What each view fetches beside the overview. Only what has changed is drawn again, so a reload of the server and the
 * end of an outage need no handling of their own.
 * @type {Map<string, ((detail: string) => Promise<void>) | null>}
 */
const VIEWS = new Map([
  ["tools", showTools],
  ["script", null],
  ["calls", showCalls],
  ["sessions", showSessions],
  ["warnings", null],
  ["connect", null],
]);

function place() {
  const [name = "", detail = ""] = location.hash.slice(1).split("/");
  return VIEWS.has(name) ? { name, detail } : { name: "tools", detail: "" };
}

function show() {
  const { name, detail } = place();
  if (byId(name).hidden) document.querySelector("main")?.scrollTo(0, 0);
  for (const view of VIEWS.keys()) byId(view).hidden = view !== name;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href")?.startsWith(`#${name}`) ? "page" : null;
  }
  return reporting(() => Promise.all([showOverview(), VIEWS.get(name)?.(detail)]));
}

async function refresh() {
  if (!document.hidden) await show();
  setTimeout(refresh, REFRESH_MS);
}

document.onkeydown = (event) => {
  // A key that is held down must not make a call again and again.
  if (event.key === "Enter" && event.repeat) return event.preventDefault();
  const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (place().name !== "tools") {
    history.pushState(null, "", byId("tools-link").getAttribute("href"));
    show();
  }
  focusSearch();
};
// The second half of a double click would repeat a quick call, or answer a question that has only just opened.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest(".actions button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
window.onhashchange = show;
await show();
setTimeout(refresh, REFRESH_MS);
