// The routes under /admin, and the shapes of their answers.

import { parse } from "./json.js";

/**
 * @typedef {{severity: "error" | "warning" | "advice", place: string, message: string}} Finding
 * @typedef {{client: string, place: string, text: string, note: string | null}} Entry
 * @typedef {{version: string, apis: string[], tool_bytes: number, listed: number, listed_bytes: number,
 *   searched: boolean, script_tools: string[], reload_failed: boolean, withheld: number,
 *   findings: Finding[], url: string, needs_token: boolean, entries: Entry[]}} Overview
 * @typedef {{name: string, summary: string, method: string | null, path: string | null,
 *   effect: "read" | "additive" | "destructive", bytes: number}} Row
 * @typedef {{type?: string | string[], description?: string, enum?: unknown[], default?: unknown,
 *   examples?: unknown[], anyOf?: Schema[], items?: Schema, properties?: Record<string, Schema>,
 *   additionalProperties?: Schema | boolean, required?: string[]}} Schema
 * @typedef {Row & {description: string, input_schema: Schema, sensitive: string[]}} Tool
 * @typedef {{type: "text", text: string} | {type: "image" | "audio" | "file", media_type: string, base64: string}} Block
 * @typedef {{tool: string, arguments: Record<string, unknown>, secrets?: string[]}} TestCall
 * @typedef {{ending: "done", requests: string[], is_error: boolean, content: Block[], file_name: string | null,
 *   milliseconds: number}} Done
 * @typedef {{ending: "question", question: string, state: string, in_script: boolean}} Question
 * @typedef {{state: string, accepted: boolean, all: boolean}} Approval
 * @typedef {{id: number, parent?: number | null, time: string, caller: string, tool: string, outcome: string,
 *   approved?: boolean, arguments?: unknown, method?: string, url?: string, status?: number, reason?: string,
 *   duration_ms: number, trace_id: string}} Call
 * @typedef {{id: string, transport: string, caller: string, client: string | null, revision: string | null,
 *   age_seconds: number, idle_seconds: number, in_flight: number}} Session
 * @typedef {{active_sessions: number, sessions_expired: number, sessions_evicted: number, pending_dropped: number,
 *   sessions: Session[]}} Snapshot
 * @typedef {{name: string, subject: string, clients: string[], vouched_at: number}} Person
 */

// Relative to this file, so that any prefix, mount or proxy works. fetch() refuses an address that holds a password.
const ADMIN = Object.assign(new URL("..", import.meta.url), { username: "", password: "" });

/** Where clients reach this server, as far as the browser can tell. */
const MCP_URL = new URL("../mcp", ADMIN).href;

/** The server answered, and said no. */
export class Refusal extends Error {}

/**
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {RequestInit} [options]
 */
async function ask(route, query = {}, options = {}) {
  const url = Object.assign(new URL(route, ADMIN), { search: new URLSearchParams(query).toString() });
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is tollbridge still running?");
  });
  if (response.ok) return parse(await response.text());
  const refusal = await response.json().catch(() => null);
  if (refusal?.error?.message) throw new Refusal(refusal.error.message);
  throw new Error(`The server answered with status ${response.status}.`);
}

/** @returns {Promise<Overview>} */
export const overview = () => ask("overview", { url: MCP_URL });

/** @type {(query: string, byCost: boolean, limit: number) => Promise<{total: number, tools: Row[]}>} */
export const tools = (query, byCost, limit) => ask("tools", { query, order: byCost ? "cost" : "", limit: `${limit}` });

/** @type {(name: string) => Promise<Tool>} */
export const tool = (name) => ask(`tools/${encodeURIComponent(name)}`);

/** @returns {Promise<Call[]>} */
export const calls = () => ask("calls");

/** @returns {Promise<Snapshot>} */
export const snapshot = () => ask("runtime/mcp", { limit: "200" });

/** @returns {Promise<{total: number, people: Person[]} | null>} */
export const people = () => ask("people");

/**
 * @param {TestCall} call
 * @param {Approval | null} approval
 * @param {AbortSignal} signal Closing the request cancels the call.
 * @returns {Promise<Done | Question>}
 */
export function call(call, approval, signal) {
  const body = JSON.stringify({ ...call, approval });
  return ask("calls", {}, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}
