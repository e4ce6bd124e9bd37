// Two real providers: one where people sign in, whose tokens open `notes`, and one of its own for `crm`.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request as forward } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";

import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import axe from "axe-core";
import Provider from "oidc-provider";
import { chromium } from "playwright-core";

import { service, tollbridge } from "./serve.mjs";

const SECRET = "the secret of tollbridge";

// The public URL has to be known before the server starts, so it is a proxy's.
const publicUrl = await service((request, response) => {
  const { method, headers } = request;
  const behind = forward(server.url + request.url, { method, headers }, (reply) => {
    response.writeHead(reply.statusCode, reply.rawHeaders).flushHeaders();
    reply.pipe(response);
  });
  request.pipe(behind.on("error", () => response.destroy()));
  response.on("close", () => behind.destroy());
});
const clientUrl = await service((request, response) => {
  const framed = new URL(request.url, clientUrl).searchParams.get("frame");
  response.writeHead(200, { "content-type": "text/html" }).end(framed ? `<iframe src="${framed}"></iframe>` : "Back");
});

/** A provider, and beside it a service that says whose token it was shown. */
async function company(host) {
  const [gone, renewed] = [new Set(), []];
  const local = await service((request, response) => (request.url === "/api/me" ? api : provide)(request, response));
  const url = local.replace("127.0.0.1", host);
  const client = { client_id: "tollbridge", client_secret: SECRET, grant_types: ["authorization_code", "refresh_token"] };
  const provider = new Provider(url, {
    clients: [{ ...client, redirect_uris: [`${publicUrl}/oauth/callback`] }],
    claims: { profile: ["preferred_username"] },
    findAccount: (_, id) => (gone.has(id) ? undefined : { accountId: id, claims: () => ({ sub: id, preferred_username: id }) }),
    rotateRefreshToken: true,
  });
  provider.on("refresh_token.consumed", (token) => renewed.push(token.accountId));
  const provide = provider.callback();
  async function api(request, response) {
    const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", ""));
    response.writeHead(token ? 200 : 401, { "content-type": "application/json" });
    response.end(JSON.stringify({ person: token?.accountId }));
  }
  return { url, gone, renewed };
}

// To a browser `localhost` is another site than 127.0.0.1, as a real provider is.
const [home, crm] = [await company("localhost"), await company("127.0.0.1")];
const folder = mkdtempSync(join(tmpdir(), "tollbridge-"));
const config = join(folder, "tollbridge.json");
const client = { client_id: "tollbridge", client_secret: SECRET, scopes: ["openid", "profile", "offline_access"] };
writeFileSync(join(folder, "api.json"), JSON.stringify({ openapi: "3.1.0", paths: { "/me": { get: { operationId: "me" } } } }));
writeFileSync(
  config,
  JSON.stringify({
    sign_in: { public_url: publicUrl, issuer: home.url, ...client },
    state_key: randomBytes(32).toString("hex"),
    store: "store.db",
    http: { admin_token: "token-of-the-admin" },
    apis: {
      notes: { spec: "api.json", base_url: `${home.url}/api`, auth: { default: { signed_in: true } } },
      crm: { spec: "api.json", base_url: `${crm.url}/api`, auth: { default: { ...client, issuer: crm.url, per_caller: true } } },
    },
  }),
);
const server = await tollbridge("-c", config);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: [
    ...["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
    // The provider's own pages ask for a font from the internet.
    ...["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
  ],
});
after(async () => {
  await browser.close();
  server.stop();
  rmSync(folder, { recursive: true });
});

/** What a client keeps between its runs. */
function memory(name = "Desk") {
  const kept = {};
  const redirectUrl = `${clientUrl}/back`;
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name: name, redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (value) => void (kept.client = value),
    tokens: () => kept.tokens,
    saveTokens: (value) => void (kept.tokens = value),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (value) => void (kept.verifier = value),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (value) => void (kept.discovery = value),
    invalidateCredentials: () => void delete kept.tokens,
    redirectToAuthorization: (url) => void (kept.address = url.href),
  };
}

/** Allows, signs in and consents on each page, until one has no button. */
async function browse(page, address, person) {
  await page.goto(address);
  while (await page.locator("button").count()) {
    if (await page.locator("[name=login]").count()) {
      await page.locator("[name=login]").fill(person);
      await page.locator("[name=password]").fill("any");
    }
    await Promise.all([page.waitForEvent("load"), page.locator("button").first().click()]);
  }
  return new URL(page.url()).searchParams;
}

const me = { name: "test", version: "1" };
const first = (Transport, path, capabilities) => ({
  client: () => new Client(me, { capabilities }),
  transport: (authProvider) => new Transport(new URL(publicUrl + path), { authProvider }),
  finish: (transport, answer) => transport.finishAuth(answer.get("code")),
});
const second = (mode) => ({
  client: () => new v2.Client(me, { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode } }),
  transport: (authProvider) => new v2.StreamableHTTPClientTransport(new URL(`${publicUrl}/mcp`), { authProvider }),
  finish: (transport, answer) => transport.finishAuth(answer),
});

async function signIn(context, kind, person) {
  const [auth, page] = [memory(), await browser.newPage()];
  const turnedAway = kind.transport(auth);
  await assert.rejects(kind.client().connect(turnedAway));
  await kind.finish(turnedAway, await browse(page, auth.kept.address, person));
  const client = kind.client();
  context.after(() => Promise.all([client.close(), page.close()]));
  await client.connect(kind.transport(auth));
  const call = (name) => client.callTool({ name, arguments: {} });
  const who = async (name) => JSON.parse((await call(name)).content[0].text).person;
  // The client refreshes when its token is refused.
  const spoilToken = () => (auth.kept.tokens = { ...auth.kept.tokens, access_token: "expired" });
  return { kept: auth.kept, page, client, call, who, spoilToken };
}

test("client 2.x signs in, refreshes, and connects a second service in the middle of a call", async (context) => {
  const { kept, page, client, who, spoilToken } = await signIn(context, second("auto"), "ann");
  assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  assert.equal(await who("notes_me"), "ann");

  const spent = spoilToken().refresh_token;
  assert.equal(await who("notes_me"), "ann");
  assert.notEqual(kept.tokens.refresh_token, spent);
  assert.deepEqual(home.renewed, ["ann"]);

  let browsing;
  client.setRequestHandler("elicitation/create", ({ params }) => {
    browsing = browse(page, params.url, "ann-at-crm");
    return { action: "accept" };
  });
  assert.equal(await who("crm_me"), "ann-at-crm");
  await browsing;
  assert.equal(await page.locator("h1").textContent(), "crm is connected");
});

test("client 2.x on 2025-11-25 gets the link as an error, and is sent to sign in once it is revoked", async (context) => {
  const { kept, page, call, who } = await signIn(context, second("legacy"), "bob");
  const refusal = await call("crm_me").catch((error) => error);
  assert.ok(refusal instanceof v2.UrlElicitationRequiredError, String(refusal));
  await browse(page, refusal.elicitations[0].url, "bob-at-crm");
  assert.deepEqual([await who("notes_me"), await who("crm_me")], ["bob", "bob-at-crm"]);

  delete kept.address;
  await promisify(execFile)(process.env.TOLLBRIDGE, ["revoke", "-c", config, "bob"]);
  await assert.rejects(call("notes_me"), v2.UnauthorizedError);
  assert.ok(kept.address.startsWith(`${publicUrl}/oauth/authorize?`));
});

test("sdk 1.x gets the link in a result, and is out once the provider drops its person", async (context) => {
  const { call, who, spoilToken } = await signIn(context, first(StreamableHTTPClientTransport, "/mcp", {}), "cat");
  assert.equal(await who("notes_me"), "cat");
  assert.ok((await call("crm_me")).content[0].text.includes(`${publicUrl}/oauth/connect?`));
  home.gone.add("cat");
  spoilToken();
  await assert.rejects(call("notes_me"), UnauthorizedError);
});

test("sdk 1.x signs in on HTTP+SSE", async (context) => {
  const { who } = await signIn(context, first(SSEClientTransport, "/sse", {}), "dan");
  assert.equal(await who("notes_me"), "dan");
});

test("the console lists who is signed in, and offers clients no token", async (context) => {
  await signIn(context, second("auto"), "eve");
  const page = await browser.newPage({ httpCredentials: { username: "admin", password: "token-of-the-admin" } });
  context.after(() => page.close());
  await page.goto(`${publicUrl}/#sessions`);
  await page.locator("#people-table tr", { hasText: "eve" }).getByText("Desk").waitFor();
  await page.getByRole("link", { name: "Connect" }).click();
  await page.getByText("This server speaks MCP").waitFor();
  assert.doesNotMatch(await page.locator("#connect").textContent(), /Bearer/);
});

async function consentAddress(name) {
  const auth = memory(name);
  await v2.auth(auth, { serverUrl: `${publicUrl}/mcp` });
  return auth.kept.address;
}

for (const [colorScheme, width] of [["light", 1100], ["dark", 320]]) {
  test(`the consent page is ${colorScheme}, fits ${width} pixels, and is denied from the keyboard`, async (context) => {
    const name = `<img src=x onerror=alert(1)>${"W".repeat(30)}`;
    const page = await browser.newPage({ colorScheme, viewport: { width, height: 760 } });
    context.after(() => page.close());
    const faults = [];
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    await page.goto(await consentAddress(name));
    assert.equal(await page.locator("dd bdi").first().textContent(), name);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    const red = await page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
    assert.equal(red < 128, colorScheme === "dark");
    assert.deepEqual(faults, []);
    await page.evaluate(axe.source);
    assert.deepEqual((await page.evaluate("axe.run({preload: false})")).violations.map(({ id }) => id), []);

    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await page.waitForURL((url) => url.searchParams.get("error") === "access_denied");
  });
}

test("another page cannot show the consent page in a frame", async (context) => {
  const page = await browser.newPage();
  context.after(() => page.close());
  const refused = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto(`${clientUrl}/?frame=${encodeURIComponent(await consentAddress("Desk"))}`);
  await refused;
  assert.equal(await page.frames()[1].locator("form").count(), 0);
});
