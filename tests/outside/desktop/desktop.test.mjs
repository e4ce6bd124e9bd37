import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { service } from "./serve.mjs";

const run = promisify(execFile);
const api = await service((request, response) => {
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ admitted: request.headers["x-key"] === "key-value" }));
});
const description = {
  openapi: "3.1.0",
  info: { title: "Tides API", version: "1" },
  components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  security: [{ key: [] }],
  paths: { "/tides": { get: { operationId: "list_tides" } } },
};
const settings = process.platform === "darwin" ? "Library/Application Support" : ".config";

for (const [name, file, root] of [
  ["claude-desktop", `${settings}/Claude/claude_desktop_config.json`, "mcpServers"],
  ["claude-code", ".mcp.json", "mcpServers"],
  ["cursor", ".cursor/mcp.json", "mcpServers"],
  ["vscode", ".vscode/mcp.json", "servers"],
  ["gemini", ".gemini/settings.json", "mcpServers"],
  ["windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers"],
]) {
  test(`the entry for ${name} starts from another folder and calls a tool`, async (t) => {
    const home = await mkdtemp(join(tmpdir(), "tollbridge é "));
    t.after(() => rm(home, { recursive: true }));
    await writeFile(join(home, "my api.json"), JSON.stringify(description));
    const env = { HOME: home, TOLLBRIDGE_AUTH: "key-value" };
    await run(process.env.TOLLBRIDGE, ["install", name, "my api.json", "--base-url", api], { cwd: home, env });
    const text = await readFile(join(home, file), "utf8");
    assert.doesNotMatch(text, /key-value/);

    const client = new Client({ name: "test", version: "1" });
    t.after(() => client.close());
    await client.connect(new StdioClientTransport({ ...JSON.parse(text)[root].tides, cwd: "/", stderr: "ignore" }));
    const result = await client.callTool({ name: "list_tides", arguments: {} });
    assert.deepEqual(JSON.parse(result.content[0].text), { admitted: true });
  });
}

test("bash completes a client's name", async () => {
  const script = `
    eval "$("$TOLLBRIDGE" completions bash)"
    COMP_WORDS=(tollbridge install cla) COMP_CWORD=2
    _tollbridge tollbridge cla install
    echo "\${COMPREPLY[@]}"`;
  assert.equal((await run("bash", ["-c", script])).stdout, "claude-desktop claude-code\n");
});
