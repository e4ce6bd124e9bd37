import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { suite, test } from "node:test";
import { promisify } from "node:util";

import { service } from "./serve.mjs";

const api = await service((request, response) => {
  response.setHeader("content-type", "application/json");
  response.end(
    JSON.stringify({ tide: `${request.headers["x-key"] === "key-value" ? "high" : "unknown"} at ${request.url}` }),
  );
});
const description = {
  openapi: "3.1.0",
  info: { title: "Tides API", version: "1" },
  components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  security: [{ key: [] }],
  paths: {
    "/tides/{port}": {
      get: {
        operationId: "get_tide",
        parameters: [{ name: "port", in: "path", required: true, schema: { type: "string" } }],
      },
    },
  },
};

/** A model that streams the events which `answer` gives for each request. */
function model(answer) {
  return service(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const events = answer(await json(request));
    response.setHeader("content-type", "text/event-stream");
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
}

/** Installs the API beside the client's own settings in a new home, runs the client there, and gives its output. */
async function installAndRun(t, { client, file, settings, args, env }) {
  const home = await mkdtemp(join(tmpdir(), "tollbridge é "));
  t.after(() => rm(home, { recursive: true, maxRetries: 5 }));
  const run = (program, args, env) => {
    const running = promisify(execFile)(program, args, { cwd: home, env: { HOME: home, ...env }, signal: t.signal });
    running.child.stdin.end();
    return running;
  };
  await mkdir(dirname(join(home, file)));
  await writeFile(join(home, file), settings);
  await writeFile(join(home, "my api.json"), JSON.stringify(description));
  await run(process.env.TOLLBRIDGE, ["install", client, "my api.json", "--base-url", api], {
    TOLLBRIDGE_AUTH: "key-value",
  });
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  return (await run(resolve("node_modules/.bin", client), args, { PATH, ...env })).stdout;
}

suite("a tool's result reaches the model", { concurrency: true }, () => {
  test("in Codex", async (t) => {
    const url = await model(({ tools, input }) => {
      const result = input.find((item) => item.type === "function_call_output");
      const group = tools.find((group) => group.tools?.some((tool) => tool.name === "get_tide"));
      const item = result
        ? {
            type: "message",
            role: "assistant",
            content: [{ type: "output_text", text: JSON.stringify(result.output) }],
          }
        : {
            type: "function_call",
            call_id: "1",
            namespace: group?.name,
            name: "get_tide",
            arguments: '{"port":"Brest"}',
          };
      return [
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id: "1" } },
      ];
    });
    const settings = `model = "stand-in"
      model_provider = "loopback"
      check_for_update_on_startup = false
      analytics.enabled = false
      model_providers.loopback = { name = "loopback", base_url = "${url}" }\n`;
    const args = ["exec", "--skip-git-repo-check", "When is the tide?"];
    const output = await installAndRun(t, { client: "codex", file: ".codex/config.toml", settings, args });
    assert.match(output, /high at \/tides\/Brest/);
  });

  test("in Gemini CLI", async (t) => {
    const url = await model(({ tools, contents }) => {
      const result = contents.flatMap((content) => content.parts).find((part) => part.functionResponse);
      const tool = tools?.flatMap((tool) => tool.functionDeclarations).find((tool) => tool.name.endsWith("get_tide"));
      const part =
        result || !tool
          ? { text: JSON.stringify(result ?? "no tool") }
          : { functionCall: { name: tool.name, args: { port: "Brest" } } };
      return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
    });
    const settings = JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    });
    const args = ["--model", "stand-in", "--yolo", "--prompt", "When is the tide?"];
    const env = { GEMINI_API_KEY: "none", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true" };
    const output = await installAndRun(t, { client: "gemini", file: ".gemini/settings.json", settings, args, env });
    assert.match(output, /high at \/tides\/Brest/);
  });
});
