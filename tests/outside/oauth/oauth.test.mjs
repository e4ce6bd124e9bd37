// The service is on the provider's origin, and lets in the tokens that the provider still knows.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import Provider from "oidc-provider";
import { service } from "./serve.mjs";

const SECRET = "a secret+with/odd=characters%";
const RESOURCE = "https://notes.example/";
const HTTPS_REDIRECT = "https://app.example";

const origin = await service((request, response) =>
  request.url.startsWith("/api/") ? api(request, response) : provide(request, response),
);
const machine = { client_secret: SECRET, grant_types: ["client_credentials"], response_types: [], redirect_uris: [] };
const person = { grant_types: ["authorization_code", "refresh_token"] };
const provider = new Provider(origin, {
  clients: [
    { client_id: "machine", ...machine },
    {
      client_id: "desktop",
      ...person,
      application_type: "native",
      token_endpoint_auth_method: "none",
      redirect_uris: ["http://127.0.0.1/callback"],
    },
    { client_id: "web", ...person, client_secret: SECRET, redirect_uris: [HTTPS_REDIRECT] },
  ],
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ scope: "notes", audience }) },
  },
  rotateRefreshToken: true,
});
const provide = provider.callback();

let lastToken;
async function api(request, response) {
  const send = (status, body) =>
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  if (request.url === "/api/openapi.json") {
    const scheme = { type: "openIdConnect", openIdConnectUrl: "/.well-known/openid-configuration" };
    return send(200, {
      openapi: "3.1.0",
      servers: [{ url: "/api" }],
      security: [{ oidc: [] }],
      components: { securitySchemes: { oidc: scheme } },
      paths: { "/me": { get: { operationId: "me" } } },
    });
  }
  const value = request.headers.authorization?.replace("Bearer ", "");
  const token = (await provider.AccessToken.find(value)) ?? (await provider.ClientCredentials.find(value));
  if (!token) return send(401, {});
  lastToken = token;
  send(200, { client: token.clientId, person: token.accountId, audience: token.aud, token: value });
}

// A home folder whose configuration has this credential. It returns a way to run commands there.
function desk(t, credential) {
  const home = mkdtempSync(join(tmpdir(), "tollbridge-"));
  t.after(() => rmSync(home, { recursive: true }));
  const config = { apis: { notes: { spec: `${origin}/api/openapi.json`, auth: { default: credential } } } };
  writeFileSync(join(home, "tollbridge.json"), JSON.stringify(config));
  return (command, ...args) => {
    const options = { cwd: home, env: { HOME: home }, signal: t.signal };
    const child = spawn(process.env.TOLLBRIDGE, [command, "-c", "tollbridge.json", ...args], options);
    const said = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (said[name] += text));
    const ended = once(child, "close").then(([code]) => ({ code, ...said }));
    const printed = new Promise((resolve) => {
      child.stderr.on("data", () => said.stderr.match(/^http\S+(?=\n)/m)?.forEach(resolve));
    });
    const address = () => Promise.race([printed, ended.then(({ stderr }) => assert.fail(stderr))]);
    return Object.assign(ended, { address, stdin: child.stdin });
  };
}

async function me(run) {
  const { code, stdout, stderr } = await run("call", "me");
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

// Signs in and consents on the provider's pages. It returns the address that the provider then redirects to.
async function browse(address) {
  const cookies = new Map();
  let [url, body] = [address, undefined];
  while (new URL(url).origin === origin) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const reply = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const line of reply.headers.getSetCookie()) cookies.set(line.split("=")[0], line.split(";")[0]);
    const page = await reply.text();
    if (reply.headers.has("location")) {
      [url, body] = [new URL(reply.headers.get("location"), url).href, undefined];
    } else {
      const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
      assert.ok(prompt, page);
      body = new URLSearchParams({ prompt, login: "ann", password: "any" });
    }
  }
  return url;
}

test("client credentials go to the endpoint that openIdConnectUrl leads to, with `params`", async (t) => {
  const run = desk(t, { client_id: "machine", client_secret: SECRET, params: { resource: RESOURCE } });
  assert.deepEqual(await me(run), { client: "machine", audience: RESOURCE, token: "[redacted]" });
});

test("a refusal is in the provider's words, without the secret", async (t) => {
  const { code, stderr } = await desk(t, { client_id: "machine", client_secret: "the-wrong-secret" })("call", "me");
  assert.equal(code, 1);
  assert.match(stderr, /apis\.notes\.auth\.default.*invalid_client: client authentication failed/);
  assert.doesNotMatch(stderr, /the-wrong-secret/);
});

test("a login with offline_access outlives its access tokens, and ends with its grant", async (t) => {
  const run = desk(t, { client_id: "desktop", login: true, scopes: ["openid", "offline_access"] });
  const login = run("login", "--no-browser");
  assert.equal((await fetch(await browse(await login.address()))).status, 200);
  assert.doesNotMatch((await login).stderr, /no refresh token/);
  // Each refresh token works once.
  for (let round = 0; round < 3; round++) {
    assert.equal((await me(run)).person, "ann");
    await lastToken.destroy();
  }
  await provider.RefreshToken.revokeByGrantId(lastToken.grantId);
  assert.match((await run("call", "me")).stderr, /invalid_grant.*tollbridge login/);
});

test("an HTTPS redirect is sent as it was typed, and its address is pasted", async (t) => {
  const scopes = ["openid", "notes"];
  const run = desk(t, { client_id: "web", client_secret: SECRET, login: true, scopes, params: { resource: RESOURCE } });
  const login = run("login", "--no-browser", "--redirect-url", HTTPS_REDIRECT);
  login.stdin.end(`${await browse(await login.address())}\n`);
  const { code, stderr } = await login;
  assert.equal(code, 0, stderr);
  assert.deepEqual(await me(run), { client: "web", person: "ann", audience: RESOURCE, token: "[redacted]" });
});
