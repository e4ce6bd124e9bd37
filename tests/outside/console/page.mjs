// Gives each test a stand-in service, a server in a folder of its own, and a page of that server's console.
import assert from "node:assert/strict";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { service, tollbridge } from "./serve.mjs";

export const PIXEL = Buffer.from("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7", "base64");
const BOAT = '{"id":12345678901234567890123,"name":"<img src=x onerror=alert(5)>"}';
const REPLIES = {
  "/flag": [200, { "Content-Type": "image/gif" }, PIXEL],
  "/chart": [200, { "Content-Type": "application/pdf", "Content-Disposition": "attachment; filename*=UTF-8''Troms%C3%B8.pdf" }, PIXEL],
  "/boats/500": [500, {}, ""],
};

// Each server adds a listener that stops it at the exit.
process.setMaxListeners(0);

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

// One page serves all tests, since a new one takes longer than a test. Each server is an origin of its own.
const page = await browser.newPage({ httpCredentials: { username: "admin", password: "token-of-the-admin" } });
const [faults, requests] = [[], []];
page.on("pageerror", (error) => faults.push(error.message));
page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
page.on("request", (request) => requests.push(request.url()));
// Frequent refreshes shorten the waits, and show up any that disturbs what the user is doing.
await page.addInitScript(() => {
  const later = setTimeout;
  window.setTimeout = (work, delay) => later(work, Math.min(delay, 250));
});

async function harbour() {
  const [seen, folder] = [[], await mkdtemp(join(tmpdir(), "console-"))];
  let held = Promise.resolve();
  process.env.BOATS_URL = await service(async (request, response) => {
    seen.push({ line: `${request.method} ${request.url}`, body: await buffer(request) });
    await held;
    const [status, headers, body] = REPLIES[request.url] ?? [200, { "Content-Type": "application/json" }, BOAT];
    response.writeHead(status, headers).end(body);
  });
  for (const file of ["boats.yaml", "tollbridge.yaml"]) await cp(file, join(folder, file));
  return {
    ...(await tollbridge("-c", join(folder, "tollbridge.yaml"))),
    seen,
    folder,
    lines: () => seen.map(({ line }) => line),
    /** Keeps the service from answering until the function that it gives is called. */
    hold() {
      const { promise, resolve } = Promise.withResolvers();
      held = promise;
      return resolve;
    },
    async edit(file, before, after) {
      const path = join(folder, file);
      await writeFile(path, (await readFile(path, "utf8")).replace(before, after));
    },
  };
}

/** A script's error, a breach of the content security policy or a request to another origin fails the test. */
export function onPage(name, address, use, { colorScheme = "light", width = 1280 } = {}) {
  test(name, async (context) => {
    const server = await harbour();
    context.after(() => page.goto("about:blank").then(server.stop).then(() => rm(server.folder, { recursive: true })));
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ width, height: 800 })]);
    faults.length = requests.length = 0;
    await page.goto(`${server.url}/harbour${address}`);
    await use(page, server);
    assert.deepEqual([...faults, ...requests.filter((url) => !url.startsWith(`${server.url}/harbour`))], []);
  });
}

export const box = (page, title) =>
  page.locator("figure:visible", { has: page.locator("figcaption", { hasText: title }) }).locator("pre");
export const field = (page, label) => page.getByLabel(label, { exact: true }).filter({ visible: true });
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const visit = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();
export const openTool = (page, name) => page.locator("#tool-list a", { hasText: name }).click();
export const ended = (page, status) => page.getByRole("status").filter({ hasText: status, visible: true }).waitFor();

export async function call(page, status = "Done in") {
  await press(page, "Call");
  await ended(page, status);
}
