#!/usr/bin/env node
// Starts the program from the optional dependency that npm installed for this system.
"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");

/** @returns {never} */
function fail(/** @type {string} */ message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** @returns {string} */
function program() {
  const name = `tollbridge-${process.platform}-${process.platform === "darwin" ? "universal" : process.arch}`;
  try {
    return require.resolve(`${name}/tollbridge${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    fail(`${name} is not installed: optional dependencies were left out, or there is no build for this system`);
  }
}

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(error.message));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
process.on("SIGTERM", () => child.kill("SIGTERM"));
process.on("SIGHUP", () => child.kill("SIGHUP"));
// A terminal sends Ctrl-C to both processes, and a second one would cut the shutdown short.
process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
