import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { box, call, ended, field, onPage, openTool, PIXEL, press, visit } from "./page.mjs";

const INITIALIZE = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "<u>visitor</u>", version: "1" } },
});

const heading = (page, name) => page.getByRole("heading", { name }).waitFor();
const callRow = (page, text) => page.locator(".call", { has: page.locator("summary", { hasText: text }) });

// Finding a tool

onPage("a tool is found and called from the keyboard alone, with every digit kept", "", async (page, { lines }) => {
  await page.getByText("In context:").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("get_bo");
  await page.keyboard.press("Enter");
  await page.locator("h2:focus", { hasText: "get_boat" }).waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.type("9007199254740993");
  await page.keyboard.press("Enter");

  assert.match(await box(page, "Reply").innerText(), /"id": 12345678901234567890123,/);
  assert.deepEqual(lines(), ["GET /boats/9007199254740993"]);
  assert.match(await box(page, "Request").innerText(), /curl .*\/boats\/9007199254740993/s);
  assert.doesNotMatch(await page.content(), /key-of-the-harbour/);
  await visit(page, "Calls");
  await callRow(page, "get_boat").click();
  assert.match(await box(page, "Arguments").innerText(), /"id": 9007199254740993/);
});

onPage("search takes a person's words, and the arrow keys move through its hits", "/", async (page) => {
  await page.getByRole("searchbox").fill("erase a boat");
  await page.locator("#tool-list li:first-child", { hasText: "delete_boat" }).waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.locator("h2:focus", { hasText: "delete_boat" }).waitFor();
  await page.getByRole("searchbox").fill("zzzz");
  await page.getByText("No tool matches").waitFor();
});

onPage("the address keeps the chosen tool through other views, Back and a reload", "/", async (page) => {
  await page.waitForURL(/#tools\/get_boat$/);
  await openTool(page, "add_boat");
  await visit(page, "Calls");
  await visit(page, "Tools");
  await page.reload();
  await heading(page, "add_boat");
  for (const view of ["Calls", "add_boat", "get_boat"]) {
    await page.goBack();
    await heading(page, view);
  }
});

onPage("text from the description and the service stays text", "/#tools/get_boat", async (page) => {
  await field(page, "id").fill("1");
  await call(page);
  assert.match(await box(page, "Reply").innerText(), /<img src=x onerror=alert\(5\)>/);
  assert.match(await page.locator(".description").innerText(), /<script>alert\(2\)<\/script>/);
  assert.match(await page.locator("#serving").innerText(), /Boats <script>/);
  await visit(page, "Warnings");
  await page.getByRole("cell", { name: /<i>Missing/ }).waitFor();
  assert.equal(await page.locator("main :is(img, script, b, i), #serving script").count(), 0);
});

// The form

onPage("each kind of field sends its type, and a refusal is shown as the model gets it", "/#tools/add_boat", async (page, { seen }) => {
  await call(page, "Failed in");
  assert.match(await box(page, "Reply").innerText(), /name/);
  assert.deepEqual(seen, []);

  await field(page, "name").fill("42\nand a second line");
  await field(page, "rig").selectOption("ketch");
  await field(page, "afloat").selectOption("false");
  await page.locator(".field", { hasText: "berth" }).locator("summary").click();
  await field(page, "berth.place").fill("7");
  await press(page, "Add an item to crew");
  await field(page, "crew item.called").fill("Bo");
  await press(page, "Add a field to marks");
  await field(page, "Name in marks").fill("__proto__");
  await field(page, "Value in marks").fill("3");
  await page.keyboard.press("Control+Enter");
  await ended(page, "Done in");
  const nested = { berth: { place: 7 }, crew: [{ called: "Bo" }], marks: { ["__proto__"]: 3 } };
  assert.deepEqual(JSON.parse(seen[0].body), { name: "42\nand a second line", rig: "ketch", afloat: false, ...nested });
});

onPage("each line of a list is an item, typed or pasted", "/#tools/add_boat", async (page, { seen }) => {
  await field(page, "name").fill("Tern");
  await field(page, "ports item").pressSequentially("Oslo, east");
  await page.keyboard.press("Enter");
  await page.keyboard.insertText("Bergen\nBodø\nVardø\n");
  await page.getByRole("button", { name: "Remove from ports" }).nth(2).click();
  await call(page);
  assert.deepEqual(seen.map(({ body }) => JSON.parse(body).ports), [["Oslo, east", "Bergen", "Vardø"]]);
});

onPage("a field can be null, empty or JSON, and keeps its value between them", "/#tools/add_boat", async (page, { seen }) => {
  await field(page, "name").fill("Tern");
  await field(page, "Type of motto").selectOption("null");
  await field(page, "Type of crew").selectOption("empty");
  await field(page, "ports item").fill("Oslo");
  await field(page, "Type of ports").selectOption("JSON");
  assert.deepEqual(JSON.parse(await field(page, "ports").inputValue()), ["Oslo"]);
  await field(page, "ports").fill("[Oslo, Bergen]");
  await call(page, "Not sent");
  await page.getByText("ports is not valid JSON").waitFor();

  await field(page, "ports").fill('["Oslo", "Bergen"]');
  await field(page, "Type of ports").selectOption("array");
  assert.equal(await field(page, "ports item").nth(1).inputValue(), "Bergen");
  await call(page);
  assert.deepEqual(seen.map(({ body }) => JSON.parse(body)), [{ name: "Tern", ports: ["Oslo", "Bergen"], crew: [], motto: null }]);
});

onPage("a password is sent, and shown neither in the form, the request nor the record", "/#tools/add_boat", async (page, { seen }) => {
  await field(page, "name").fill("Tern");
  await press(page, "Add an item to crew");
  for (const label of ["password", "crew item.lock"]) {
    await field(page, label).fill(`the "hidden" ${label}`);
    assert.equal(await field(page, label).getAttribute("type"), "password");
  }
  await call(page);
  assert.equal(JSON.parse(seen[0].body).password, 'the "hidden" password');
  assert.match(await box(page, "Request").innerText(), /"lock":"\[redacted\]".*"password":"\[redacted\]"/);
  await visit(page, "Calls");
  await callRow(page, "add_boat").click();
  assert.match(await box(page, "Arguments").innerText(), /"password": "\[redacted\]"/);
});

onPage("a file goes up, a picture comes down, and a saved file has its name", "/#tools/set_flag", async (page, { seen }) => {
  await field(page, "body").setInputFiles({ name: "flag.png", mimeType: "image/png", buffer: PIXEL });
  await call(page);
  assert.equal(await page.locator(".media img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  assert.deepEqual(seen, [{ line: "PUT /flag", body: PIXEL }]);
  assert.equal(await page.getByRole("link", { name: "Save" }).getAttribute("download"), "flag.gif");

  await openTool(page, "get_chart");
  await heading(page, "get_chart");
  await call(page);
  assert.equal(await page.getByRole("link", { name: "Save" }).getAttribute("download"), "Tromsø.pdf");
});

// A call's life

onPage("a double click and a held key each make one call", "/#tools/add_boat", async (page, { seen }) => {
  await field(page, "name").fill("Tern");
  // The first call ends between the two halves, as a quick one does.
  await call(page);
  await page.getByRole("button", { name: "Call", exact: true }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await ended(page, "Done in");
  assert.equal(seen.length, 1);

  await field(page, "name").focus();
  for (let repeat = 0; repeat < 2; repeat += 1) {
    await page.keyboard.down("Enter");
    await ended(page, "Done in");
  }
  assert.equal(seen.length, 2);
});

onPage("a running call shows under Calls, and its tool keeps its arguments and result", "/#tools/get_boat", async (page, { hold }) => {
  const release = hold();
  await field(page, "id").fill("41");
  await call(page, "Running");
  await openTool(page, "add_boat");
  await visit(page, "Calls");
  await callRow(page, /running\s*get_boat/).click();
  release();
  await callRow(page, /ok\s*get_boat/).waitFor();
  assert.match(await box(page, "Arguments").innerText(), /"id": 41/);

  await visit(page, "Tools");
  await openTool(page, "get_boat");
  assert.equal(await field(page, "id").inputValue(), "41");
  assert.match(await box(page, "Reply").innerText(), /12345678901234567890123/);
});

onPage("a running call can be cancelled", "/#tools/get_boat", async (page, { hold }) => {
  hold();
  await field(page, "id").fill("41");
  await call(page, "Running");
  await visit(page, "Calls");
  await callRow(page, "running").waitFor();
  await visit(page, "Tools");
  await press(page, "Cancel");
  await ended(page, "Cancelled");
  await visit(page, "Calls");
  await callRow(page, "cancelled").waitFor();
});

onPage("Calls says why a call was refused or failed", "/#tools/get_boat", async (page) => {
  for (const id of ["seven", "500"]) {
    await field(page, "id").fill(id);
    await call(page, "Failed in");
  }
  await visit(page, "Calls");
  await callRow(page, /failed.*the service answered 500/).waitFor();
  await callRow(page, /invalid.*integer/s).click();
  assert.match(await box(page, "Arguments").innerText(), /"id": "seven"/);
});

onPage("an approval shows a form decoded, and a decline is no fault", "/#tools/order_tow", async (page, { lines }) => {
  await field(page, "to").fill("Bodø");
  await field(page, "note").fill("rope & 50% more");
  await press(page, "Call");
  assert.match(await page.getByRole("dialog").innerText(), /POST .*\/tows.*note = "rope & 50% more".*to = "Bodø"/s);
  await page.keyboard.press("Escape");
  await ended(page, "Declined");
  assert.equal(await page.locator(".outcome:visible").innerText(), "You declined, so nothing was sent.");
  assert.deepEqual(lines(), []);

  await press(page, "Call");
  await press(page, "Approve");
  await ended(page, "Done in");
  assert.deepEqual(lines(), ["POST /tows?to=Bod%C3%B8"]);
  await visit(page, "Calls");
  assert.match(await page.locator(".call").nth(0).innerText(), /ok\s+order_tow\s+admin/);
  assert.match(await page.locator(".call").nth(1).innerText(), /declined\s+order_tow\s+admin/);
});

// Reloads and outages

onPage("a form follows a reload and keeps what was typed, and a failed reload is a warning", "/#tools/add_boat", async (page, { edit }) => {
  await field(page, "name").fill("Tern");
  await field(page, "ports item").fill("Oslo");
  await edit("boats.yaml", "afloat:", "moored:");
  await field(page, "moored").waitFor();
  assert.deepEqual([await field(page, "name").inputValue(), await field(page, "ports item").inputValue()], ["Tern", "Oslo"]);

  await visit(page, "Warnings");
  await edit("tollbridge.yaml", "scripts:", "skripts:");
  const warning = page.getByRole("cell", { name: /not reloaded.*skripts/ });
  await warning.waitFor();
  await edit("tollbridge.yaml", "skripts: true", "scripts: false");
  await warning.waitFor({ state: "detached" });
  await visit(page, "Script");
  await page.getByText("Scripts are off").waitFor();
});

onPage("a tool that the lock withholds says why", "/#tools/delete_boat", async (page, { edit, folder }) => {
  await heading(page, "delete_boat");
  execFileSync(process.env.TOLLBRIDGE, ["lock", "-c", "tollbridge.yaml", "--lock", "boats.lock"], { cwd: folder, stdio: "ignore" });
  await edit("tollbridge.yaml", "scripts: true", "scripts: true\nlock: boats.lock");
  await edit("boats.yaml", "Remove a boat", "Sink a boat");
  await page.getByText(/delete_boat is withheld.*Sink a boat/).waitFor();
  await page.getByRole("link", { name: "1 tool withheld" }).click();
  await page.getByRole("row", { name: /delete_boat.*withheld.*Sink a boat/ }).waitFor();
});

onPage("a tool that was opened during an outage appears after it", "/#tools/get_boat", async (page) => {
  await heading(page, "get_boat");
  await page.context().setOffline(true);
  await openTool(page, "add_boat");
  await page.getByRole("alert").getByText("does not answer").waitFor();
  await page.context().setOffline(false);
  await field(page, "name").waitFor();
  await page.getByText("does not answer").waitFor({ state: "detached" });
});

// Scripts

onPage("a script only reads unless it is allowed more, and one approval can cover its calls", "/#script", async (page, { lines }) => {
  await field(page, "Code").fill("for (const id of [1, 2]) await tools.delete_boat({id});\nreturn (await tools.get_boat({id: 3})).id");
  await press(page, "Run");
  await ended(page, "Failed in");
  assert.match(await box(page, "Reply").innerText(), /run_write_script/);

  await page.reload();
  await field(page, "What the script may do").selectOption("Dry run of writes");
  await press(page, "Run");
  assert.match(await box(page, "Notes").innerText(), /DELETE .*\/boats\/2/);
  assert.deepEqual(lines(), ["GET /boats/3"]);

  await field(page, "What the script may do").selectOption("Reads and writes");
  await press(page, "Run");
  await press(page, "Approve all of this tool");
  await ended(page, "Done in");
  assert.equal(await box(page, "Reply").innerText(), "12345678901234567890123");
  assert.deepEqual(lines().slice(1), ["DELETE /boats/1", "DELETE /boats/2", "GET /boats/3"]);
});

// Connecting a client

onPage("a client that uses the entry on offer shows among the sessions", "/#connect", async (page) => {
  const { url } = JSON.parse(await box(page, "Cursor").innerText()).mcpServers.boats;
  await visit(page, "Sessions");
  await page.getByText("No session is open").waitFor();
  const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  await fetch(url, { method: "POST", headers, body: INITIALIZE });
  await page.getByRole("cell", { name: "<u>visitor</u>" }).waitFor();
});

onPage("the entry for Claude Desktop reaches this server with a caller's token", "/#connect", async (page, { edit, folder }) => {
  await edit("tollbridge.yaml", "scripts: true", "callers: {ann: {token: token-of-ann}}");
  await page.getByText("Put your token in place of YOUR-TOKEN").first().waitFor();
  const pasted = (await box(page, "Claude Desktop").innerText()).replace("YOUR-TOKEN", "token-of-ann");
  const { command, args, env } = JSON.parse(pasted).mcpServers.boats;
  // npx finds the locked mcp-remote in this folder.
  const own = { PATH: process.env.PATH, HOME: folder, npm_config_offline: "true", npm_config_update_notifier: "false" };
  const relay = spawn(command, args, { env: { ...env, ...own }, stdio: ["pipe", "pipe", "ignore"] });
  relay.stdin.write(`${INITIALIZE}\n`);
  const [line] = await once(createInterface(relay.stdout), "line");
  await visit(page, "Sessions");
  await page.getByRole("cell", { name: "ann", exact: true }).first().waitFor().finally(() => relay.stdin.end());
  assert.equal(JSON.parse(line).result.serverInfo.name, "tollbridge");
});

onPage("with sign-in, the entries have the public URL", "/#connect", async (page, { edit }) => {
  const provider = { issuer: process.env.BOATS_URL, client_id: "bridge", client_secret: "its-secret" };
  const settings = { public_url: "https://tools.example", ...provider, roles: [{ when: { groups: "staff" } }] };
  const store = `state_key: ${"0123456789abcdef".repeat(2)}\nstore: store.db`;
  await edit("tollbridge.yaml", "scripts: true", `sign_in: ${JSON.stringify(settings)}\n${store}`);
  await page.getByText("speaks MCP at https://tools.example/harbour/mcp").waitFor();
  assert.equal(JSON.parse(await box(page, "Cursor").innerText()).mcpServers.boats.url, "https://tools.example/harbour/mcp");
});

// Looks

for (const [colorScheme, width] of [["light", 1280], ["dark", 360]]) {
  const use = async (page, { url }) => {
    await fetch(`${url}/harbour/mcp`, { method: "POST", headers: { "Content-Type": "application/json" }, body: INITIALIZE });
    await field(page, "name").fill("Tern".repeat(40));
    await press(page, "Add an item to crew");
    await press(page, "Add a field to marks");
    await call(page);
    await page.evaluate(axe.source);
    for (const name of ["Tools", "Script", "Calls", "Sessions", "Warnings", "Connect"]) {
      await visit(page, name);
      await page.locator(`#${name.toLowerCase()} .card:visible`).first().waitFor();
      if (name === "Calls") await callRow(page, "add_boat").click();
      const { violations } = await page.evaluate("axe.run({preload: false, resultTypes: ['violations']})");
      assert.deepEqual(violations.flatMap(({ id, nodes }) => nodes.map(({ target }) => `${name}: ${id} at ${target}`)), []);
      const outside = await page.locator("body *:visible").evaluateAll((all) =>
        all.filter((one) => one.getBoundingClientRect().right > innerWidth + 1).map((one) => one.outerHTML.slice(0, 60)),
      );
      assert.deepEqual(outside, [], `${name} runs off the screen`);
    }
    const red = await page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
    assert.equal(red < 128, colorScheme === "dark");
  };
  onPage(`every view is accessible and fits, in ${colorScheme} at ${width} pixels`, "/#tools/add_boat", use, { colorScheme, width });
}
