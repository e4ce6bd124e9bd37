// Two replicas, their Redis and a service, on loopback. Redis has the ACL of the docs, and nginx the example's file.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

import { service } from "./serve.mjs";

const inCheckout = (path) => readFileSync(join(process.env.CHECKOUT, path), "utf8");
const ACL = inCheckout("docs/replicas.md").match(/^ACL SETUSER ([^`]+)/m)[1].trim().split(/\s+/);
export const LAMPS = Array.from({ length: 300 }, (_, id) => ({ id, name: `Brass lamp ${id}` }));

export async function eventually(what, holds) {
  for (const deadline = Date.now() + 60_000; !(await holds()); await setTimeout(20)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
  }
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function isListening(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect").then(() => socket.destroy(), () => false);
}

export class Cluster {
  folder = mkdtempSync(join(tmpdir(), "replicas-"));
  processes = {};
  /** The requests that reached the service. */
  seen = [];

  static async start(context) {
    const cluster = new Cluster();
    context.after(() => cluster.close());
    const [one, two, redis, nginx] = await freePorts(4);
    cluster.ports = { one, two, redis, nginx };
    cluster.api = await service((request, response) => cluster.answer(request, response));
    await cluster.startRedis();
    await Promise.all([cluster.startReplica("one"), cluster.startReplica("two")]);
    return cluster;
  }

  async answer(request, response) {
    const seen = { line: `${request.method} ${request.url}`, body: await text(request), isOpen: true };
    this.seen.push(seen);
    response.on("close", () => (seen.isOpen = false)).setHeader("content-type", "application/json");
    if (request.url !== "/lamps/slow") response.end(JSON.stringify(request.url === "/lamps" ? LAMPS : seen.line));
  }

  url(name, path = "/mcp") {
    return `http://127.0.0.1:${this.ports[name]}${path}`;
  }

  async run(name, program, args) {
    const child = spawn(program, args, { cwd: this.folder, stdio: ["ignore", "ignore", "pipe"] });
    this.processes[name] = child;
    const log = text(child.stderr);
    await eventually(name, async () => {
      if (child.exitCode !== null) throw new Error(`${name} has ended:\n${await log}`);
      return isListening(this.ports[name]);
    });
  }

  async stop(name, signal = "SIGTERM") {
    const child = this.processes[name];
    if (child.exitCode === null && child.kill(signal)) await once(child, "exit");
    return child.exitCode;
  }

  startRedis() {
    const users = ["--requirepass", "admin-password", "--user", ...ACL];
    return this.run("redis", "redis-server", ["--bind", "127.0.0.1", "--port", this.ports.redis, "--save", "", ...users]);
  }

  askRedis(...command) {
    const env = { ...process.env, REDISCLI_AUTH: "admin-password" };
    return execFileSync("redis-cli", ["-p", this.ports.redis, "-n", "2", ...command], { env, encoding: "latin1" }).trim();
  }

  startReplica(name, changes = {}) {
    const settings = {
      apis: { lamps: { spec: resolve("lamps.yaml"), base_url: this.api, rate_limit: "100000/s" } },
      callers: { ann: { token: "ann-token" }, bob: { token: "bob-token" } },
      store: `redis://tollbridge:PASSWORD@127.0.0.1:${this.ports.redis}/2`,
      state_key: "a key that both replicas have, and is long",
      confirm: ["scrap_lamp"],
      result_budget: 2000,
      scripts: true,
      files: ".",
      http: { drain: "500ms" },
      ...changes,
    };
    writeFileSync(join(this.folder, `${name}.json`), JSON.stringify(settings));
    const args = ["serve", "-c", `${name}.json`, "--http", `127.0.0.1:${this.ports[name]}`];
    return this.run(name, process.env.TOLLBRIDGE, args);
  }

  startNginx() {
    const site = inCheckout("examples/sidecar/nginx.conf")
      .replace("tollbridge:8080", `127.0.0.1:${this.ports.one}`)
      .replace("replica:8080", `127.0.0.1:${this.ports.two}`)
      .replace("listen 8081", `listen 127.0.0.1:${this.ports.nginx}`);
    const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${use};`);
    const main = "daemon off; master_process off; pid nginx.pid; events {}";
    writeFileSync(join(this.folder, "nginx.conf"), `${main} http { access_log off; ${folders.join("")}\n${site} }`);
    return this.run("nginx", "nginx", ["-e", "stderr", "-p", this.folder, "-c", "nginx.conf"]);
  }

  async close() {
    await Promise.all(Object.keys(this.processes).map((name) => this.stop(name, "SIGKILL")));
    rmSync(this.folder, { recursive: true });
  }
}
