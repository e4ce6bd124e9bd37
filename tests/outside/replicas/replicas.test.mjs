import assert from "node:assert/strict";
import { test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

import { Cluster, LAMPS, eventually } from "./cluster.mjs";

const APPROVAL = { action: "accept", content: { approve: true } };
const bearer = (caller) => ({ authorization: `Bearer ${caller}-token` });

/** A client whose requests each go to the process that `route` names for its message. */
async function connect(context, cluster, route, answer = () => APPROVAL) {
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: { form: {} } } });
  client.setRequestHandler(ElicitRequestSchema, answer);
  context.after(() => client.close());
  const routed = (_, request) => fetch(cluster.url(route(JSON.parse(request.body ?? "{}"))), request);
  const options = { fetch: routed, requestInit: { headers: bearer("ann") } };
  await client.connect(new StreamableHTTPClientTransport(new URL(cluster.url("one")), options));
  return client;
}

/** Tool calls go to one replica, and answers, cancellations and all else to the other. */
const apart = (message) => (message.method === "tools/call" ? "one" : "two");

async function call(client, name, given = {}) {
  const result = await client.callTool({ name, arguments: given });
  const text = result.content.map((block) => block.text).join("\n");
  assert.ok(!result.isError, text);
  return text;
}

const handleIn = (text) => text.match(/res_[0-9a-f]+/)[0];

function post(url, message, headers) {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }),
  });
}

async function ping(url, session, caller = "ann") {
  return (await post(url, { method: "ping" }, { ...bearer(caller), "mcp-session-id": session })).status;
}

async function callStateless(url, name, more, caller = "ann") {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
  };
  const routing = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name };
  const message = { method: "tools/call", params: { name, _meta, ...more } };
  return (await post(url, message, { ...bearer(caller), ...routing })).json();
}

test("no call fails through a rolling restart behind round-robin nginx", async (context) => {
  const cluster = await Cluster.start(context);
  await cluster.startNginx();
  const rounds = [0, 0, 0, 0];
  let isOver = false;
  const work = rounds.map(async (_, worker) => {
    const client = await connect(context, cluster, () => "nginx");
    const first = handleIn(await call(client, "list_lamps"));
    for (; !isOver; rounds[worker]++) {
      const name = `${worker}-${rounds[worker]}`;
      assert.match(await call(client, "scrap_lamp", { name }), new RegExp(`DELETE /lamps/${name}"`));
      for (const handle of [first, handleIn(await call(client, "list_lamps"))]) {
        assert.equal(await call(client, "read_result", { handle, select: "[-1].id" }), "299");
      }
    }
  });
  const restart = async () => {
    const progress = (before = [...rounds]) =>
      eventually("calls", () => isOver || rounds.every((count, worker) => count > before[worker] + 1));
    for (const name of ["one", "two"]) {
      await progress();
      assert.equal(await cluster.stop(name), 0);
      await progress();
      await cluster.startReplica(name);
    }
    await progress();
  };
  const all = [...work, restart()].map((part) => part.finally(() => (isOver = true)));
  await Promise.allSettled(all);
  await Promise.all(all);
  const writes = cluster.seen.map((seen) => seen.line).filter((line) => line.startsWith("DELETE"));
  const total = rounds.reduce((sum, count) => sum + count);
  assert.deepEqual([writes.length, new Set(writes).size], [total, total]);
});

test("what a client says to one replica holds at the other", async (context) => {
  const cluster = await Cluster.start(context);
  const client = await connect(context, cluster, apart, ({ params }) =>
    params.message.includes("/old") ? APPROVAL : { action: "decline" },
  );
  const [approved, declined] = await Promise.allSettled(["old", "new"].map((name) => call(client, "scrap_lamp", { name })));
  assert.deepEqual([approved.status, declined.status, cluster.seen.length], ["fulfilled", "rejected", 1]);

  const cancel = new AbortController();
  const slow = client.callTool({ name: "get_lamp", arguments: { name: "slow" } }, undefined, { signal: cancel.signal });
  await eventually("the slow request", () => cluster.seen.length === 2);
  cancel.abort();
  await assert.rejects(slow);
  await eventually("its cancellation", () => !cluster.seen[1].isOpen);

  const logged = [];
  client.setNotificationHandler(LoggingMessageNotificationSchema, (entry) => void logged.push(entry));
  await client.setLoggingLevel("debug");
  await call(client, "get_lamp", { name: "old" });
  await eventually("a log message", () => logged.length);

  const session = client.transport.sessionId;
  const pings = (caller) => Promise.all(["one", "two"].map((name) => ping(cluster.url(name), session, caller)));
  assert.deepEqual([await pings("ann"), await pings("bob")], [[200, 200], [404, 404]]);
  await client.transport.terminateSession();
  assert.deepEqual(await pings("ann"), [404, 404]);
});

test("a replica that has stopped listening still gets the answer that it waits for", async (context) => {
  const cluster = await Cluster.start(context);
  let stopped;
  const client = await connect(context, cluster, apart, async () => {
    stopped = cluster.stop("one");
    await eventually("the listener to close", () => fetch(cluster.url("one", "/readyz")).then(() => false, () => true));
    return APPROVAL;
  });
  assert.match(await call(client, "scrap_lamp", { name: "old" }), /DELETE/);
  assert.equal(await stopped, 0);
});

test("a kept result is its caller's at each replica, and Redis holds it encrypted and for a time", async (context) => {
  const cluster = await Cluster.start(context);
  const at = async (name, tool, given, caller) =>
    (await callStateless(cluster.url(name), tool, { arguments: given }, caller)).result;
  const keep = async (given) => handleIn(JSON.stringify(await at("one", "list_lamps", given)));

  const names = await keep({ _select: "[].[name, name]" });
  assert.equal((await at("two", "read_result", { handle: names }, "bob")).isError, true);
  assert.equal((await at("two", "read_result", { handle: names, select: "[-1][0]" })).content[0].text, '"Brass lamp 299"');
  const code = `return (await kept("${await keep()}")).length`;
  assert.equal((await at("two", "run_read_script", { code })).content[0].text, "300");
  await at("two", "put_manual", { name: "all", body: { handle: await keep() } });
  assert.deepEqual(JSON.parse(cluster.seen.at(-1).body), LAMPS);

  await connect(context, cluster, apart);
  const keys = cluster.askRedis("KEYS", "*").split("\n");
  assert.deepEqual(keys.filter((key) => cluster.askRedis("TTL", key) === "-1"), []);
  const records = keys.filter((key) => /:records:(session|kept_result):/.test(key));
  assert.equal(records.length, 5);
  assert.doesNotMatch(records.map((key) => cluster.askRedis("GET", key)).join() + keys, /written|res_[0-9a-f]{24}/);
});

test("a stateless client's answers resume a script at the replica that has it", async (context) => {
  const cluster = await Cluster.start(context);
  const code = 'for (const name of ["a", "b"]) await tools.scrap_lamp({name}); return "done"';
  const run = (name, asked, caller) => {
    const inputResponses = Object.fromEntries(Object.keys(asked?.inputRequests ?? {}).map((key) => [key, APPROVAL]));
    const answer = asked ? { inputResponses, requestState: asked.requestState } : {};
    return callStateless(cluster.url(name), "run_write_script", { arguments: { code }, ...answer }, caller);
  };
  const first = (await run("one")).result;
  assert.match((await run("two", first, "bob")).error.message, /No script is waiting/);
  const second = (await run("two", first)).result;
  assert.equal((await run("two", second)).result.content[0].text, '"done"');
  assert.deepEqual(cluster.seen.map((seen) => seen.line), ["DELETE /lamps/a", "DELETE /lamps/b"]);
});

test("sessions go on where they are while Redis is down, and are shared again when it is back empty", async (context) => {
  const cluster = await Cluster.start(context);
  let route = () => "one";
  const client = await connect(context, cluster, (message) => route(message));
  const session = client.transport.sessionId;
  const metrics = async () => (await fetch(cluster.url("one", "/metrics"))).text();
  assert.match(await metrics(), /^tollbridge_redis_up{setting="store"} 1$/m);

  await cluster.stop("redis", "SIGKILL");
  const handle = handleIn(await call(client, "list_lamps"));
  assert.equal(await call(client, "read_result", { handle, select: "[0].id" }), "0");
  await call(client, "scrap_lamp", { name: "old" });
  assert.equal(await ping(cluster.url("two"), session), 503);
  assert.match(await metrics(), /^tollbridge_redis_failures_total{setting="store"} [1-9].*^tollbridge_redis_up\S+ 0$/ms);

  await cluster.startRedis();
  await eventually("the session to be shared again", async () => {
    return (await ping(cluster.url("one"), session)) === 200 && (await ping(cluster.url("two"), session)) === 200;
  });
  await eventually("subscriptions", () => cluster.askRedis("PUBSUB", "NUMSUB", "tollbridge:1:messages").endsWith("2"));
  route = apart;
  await call(client, "scrap_lamp", { name: "older" });
});

test("a session and a kept result outlast a rotation of the key, and a wrong key stops the start", async (context) => {
  const cluster = await Cluster.start(context);
  const client = await connect(context, cluster, () => "one");
  const handle = handleIn(await call(client, "list_lamps"));
  const state_key = "another key, which is long enough too";
  await Promise.all([cluster.stop("one"), cluster.stop("two")]);
  await assert.rejects(cluster.startReplica("one", { state_key }), /encrypted under another `state_key`/);
  await cluster.startReplica("two", { state_key, old_state_keys: ["a key that both replicas have, and is long"] });
  await cluster.startReplica("one", { state_key });
  assert.equal(await call(client, "read_result", { handle, select: "[-1].id" }), "299");
});
