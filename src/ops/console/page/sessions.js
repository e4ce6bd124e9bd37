// The open sessions.

import { byId, element, span, table, update } from "./dom.js";
import { duration, number } from "./format.js";
import * as server from "./server.js";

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
}
