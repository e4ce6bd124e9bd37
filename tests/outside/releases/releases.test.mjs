import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { mkdtemp, readFile, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { service } from "./serve.mjs";

const run = promisify(execFile);
const { DIST, PATH, TOLLBRIDGE } = process.env;
const server = JSON.parse(await readFile(join(DIST, "server.json")));
const system = `tollbridge-linux-${process.arch}`;

const api = await service((request, response) => {
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ key: request.headers["x-key"] === "key-value" ? "right" : "wrong" }));
});
const description = {
  openapi: "3.1.0",
  info: { title: "Tides API", version: "1" },
  servers: [{ url: api }],
  components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  security: [{ key: [] }],
  paths: { "/tides": { get: { operationId: "list_tides" } } },
};

const downloads = new Set();
const registry = await service(async (request, response) => {
  const [, name, file] = request.url.split("/");
  const tarball = join(DIST, "npm", `${name}.tgz`);
  if (file === "package.tgz") {
    downloads.add(name);
    return createReadStream(tarball).pipe(response);
  }
  const { stdout } = await run("tar", ["-xOf", tarball, "--occurrence", "package/package.json"]).catch(() => ({}));
  if (!stdout) return response.writeHead(404).end();
  const manifest = { ...JSON.parse(stdout), dist: { tarball: `${registry}/${name}/package.tgz` } };
  const versions = { [manifest.version]: manifest };
  response.end(JSON.stringify({ name, versions, "dist-tags": { latest: manifest.version } }));
});

async function newHome(t) {
  const home = await mkdtemp(join(tmpdir(), "tollbridge é "));
  t.after(() => rm(home, { recursive: true }));
  await writeFile(join(home, "api.json"), JSON.stringify(description));
  return home;
}

async function callTool(entry) {
  const client = new Client({ name: "test", version: "1" });
  try {
    await client.connect(new StdioClientTransport({ ...entry, cwd: "/" }), { timeout: 120_000 });
    const result = await client.callTool({ name: "list_tides", arguments: {} });
    assert.deepEqual(JSON.parse(result.content[0].text), { key: "right" });
  } finally {
    await client.close();
  }
}

const runners = {
  npx: {
    env: { npm_config_registry: registry, npm_config_yes: "true", npm_config_audit: "false" },
    clean: (options) => rm(join(options.cwd, ".npm"), { recursive: true }),
  },
  uvx: {
    env: { UV_OFFLINE: "1", UV_FIND_LINKS: join(DIST, "wheels"), UV_PYTHON: resolve("venv/bin/python") },
    clean: (options) => run("uv", ["cache", "clean"], options),
  },
};

for (const [command, runner] of Object.entries(runners)) {
  test(`${command} serves as server.json says, and what it installs outlasts its cache`, async (t) => {
    const home = await newHome(t);
    const options = { cwd: home, env: { ...runner.env, PATH, HOME: home, TOLLBRIDGE_AUTH: "key-value" } };
    const { identifier, version, packageArguments } = server.packages.find((it) => it.runtimeHint === command);
    const tollbridge = `${identifier}@${version}`;
    const args = packageArguments.map((argument) => argument.value ?? join(home, "api.json"));
    await callTool({ command, args: [tollbridge, ...args], env: options.env });
    await assert.rejects(run(command, [tollbridge, "--no-such-flag"], options), { code: 2 });

    await run(command, [tollbridge, "install", "cursor", "api.json"], options);
    await runner.clean(options);
    await callTool(JSON.parse(await readFile(join(home, ".cursor/mcp.json"))).mcpServers.tides);
  });
}

test("npm installs only this system's program, and the launcher passes a signal on", async (t) => {
  const home = await newHome(t);
  await run("npm", ["install", "tollbridge"], { cwd: home, env: { ...runners.npx.env, PATH, HOME: home } });
  assert.deepEqual([...downloads].sort(), ["tollbridge", system]);
  const manifest = JSON.parse(await readFile(join(home, "node_modules/tollbridge/package.json")));
  assert.equal(manifest.mcpName, server.name);

  const launcher = join(home, "node_modules/.bin/tollbridge");
  const child = spawn(launcher, ["serve", "api.json", "--http", "127.0.0.1:0"], { cwd: home, env: { PATH } });
  for await (const text of child.stderr.iterator({ destroyOnReturn: false })) if (/listening/.test(text)) break;
  child.kill("SIGTERM");
  assert.deepEqual(await once(child, "exit"), [0, null]);

  await rm(join(home, "node_modules", system), { recursive: true });
  await assert.rejects(run(launcher, ["--version"]), { code: 1, stderr: new RegExp(`${system} is not installed`) });
});

test("the archive matches its checksum and holds the program", async (t) => {
  const home = await newHome(t);
  await run("sha256sum", ["--check", "--strict", "SHA256SUMS"], { cwd: join(DIST, "archives") });
  await run("tar", ["-xf", join(DIST, "archives", `${system}.tar.gz`), "--strip-components=1"], { cwd: home });
  assert.equal((await run(join(home, "tollbridge"), ["--version"])).stdout, `tollbridge ${server.version}\n`);
});

test("a bundle is valid, holds no key, and works where it is unpacked once it is given one", async (t) => {
  const [owner, person] = [await newHome(t), await newHome(t)];
  const [bundle, folder] = [join(person, "tides.mcpb"), join(person, "unpacked")];
  await run(TOLLBRIDGE, ["bundle", "api.json", "--output", bundle], {
    cwd: owner,
    env: { TOLLBRIDGE_AUTH: "owners-key" },
  });
  await rm(join(owner, "api.json"));
  const mcpb = resolve("node_modules/.bin/mcpb");
  await run(mcpb, ["unpack", bundle, folder]);
  await run(mcpb, ["validate", join(folder, "manifest.json")]);
  assert.deepEqual((await readdir(folder)).sort(), ["api", "manifest.json", "server"]);
  await assert.rejects(run("grep", ["-r", "owners-key", folder]), { code: 1 });

  const manifest = JSON.parse(await readFile(join(folder, "manifest.json")));
  const entry = (userConfig) =>
    getMcpConfigForManifest({ manifest, userConfig, extensionPath: folder, systemDirs: {}, pathSeparator: "/" });
  assert.equal(manifest.user_config.TOLLBRIDGE_AUTH.sensitive, true);
  assert.equal(await entry({}), undefined);
  await callTool(await entry({ TOLLBRIDGE_AUTH: "key-value" }));
});
