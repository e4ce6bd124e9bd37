// The open sessions, and who is signed in.

import { byId, element, span, table, update } from "./dom.js";
import { duration, number } from "./format.js";
import * as server from "./server.js";

// The server reads every person's record for the list, so it is asked less often than the rest.
const PEOPLE_REFRESH_MS = 30_000;
let peopleShownAt = -Infinity;

export async function showSessions() {
  const snapshot = await server.snapshot();
  const counts = Object.entries({
    Open: snapshot.active_sessions,
    Expired: snapshot.sessions_expired,
    Evicted: snapshot.sessions_evicted,
    "Messages dropped": snapshot.pending_dropped,
  });
  const figures = counts.map(([name, count]) =>
    element("div", { className: "card" }, element("dt", {}, name), element("dd", {}, number(count))),
  );
  update(byId("session-counts"), counts, () => figures);
  const rows = snapshot.sessions.map((session) => [
    element("code", {}, session.id),
    span("long", session.client),
    session.caller,
    session.transport,
    session.revision,
    duration(session.age_seconds),
    duration(session.idle_seconds),
    number(session.in_flight),
  ]);
  const headings = ["Session", "Client", "Caller", "Transport", "Revision", "Age", "Idle", "In flight"];
  update(byId("session-table"), snapshot.sessions, () => [table(headings, rows, "No session is open.")]);
  if (performance.now() - peopleShownAt > PEOPLE_REFRESH_MS) await showPeople();
}

async function showPeople() {
  const signedIn = await server.people();
  peopleShownAt = performance.now();
  byId("people").hidden = !signedIn;
  if (!signedIn) return;
  const { total, people } = signedIn;
  const shown = people.length < total ? `, of whom the first ${number(people.length)} are listed` : "";
  byId("people-count").textContent = `${number(total)} on all replicas${shown}.`;
  const rows = people.map((person) => [
    span("long", person.name),
    span("long", person.subject),
    span("long", person.clients.join(", ")),
    new Date(person.vouched_at * 1000).toLocaleString(),
  ]);
  const headings = ["Person", "Subject", "Clients", "Last confirmed by the provider"];
  update(byId("people-table"), people, () => [table(headings, rows, "Nobody is signed in.")]);
}
