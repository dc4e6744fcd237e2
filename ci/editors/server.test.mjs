// Holds what `lblab init` writes against Cucumber's language server, as an editor would drive it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import rpc from "vscode-jsonrpc/node.js";

const checkout = process.env.CHECKOUT;
const workspace = path.resolve("workspace");
const lblab = (...args) => execFileSync("lblab", args, { cwd: workspace, encoding: "utf8" });
const scenario = (steps) => `Feature: a\n  Scenario: b\n${steps.join("\n")}\n`;

const errors = [];
const waiting = new Map();
let server, connection;
let documents = 0;

before(async () => {
  fs.mkdirSync(workspace);
  execFileSync("git", ["init", "--quiet", workspace]);
  lblab("init", "tests/edge");
  const settings = JSON.parse(fs.readFileSync(path.join(workspace, ".vscode/settings.json")));

  // The server opens the files that it finds from its working directory, and not from the root that it is told.
  const program = path.resolve("node_modules/.bin/cucumber-language-server");
  server = spawn(program, ["--stdio"], { cwd: workspace, stdio: ["pipe", "pipe", "inherit"] });
  connection = rpc.createMessageConnection(server.stdout, server.stdin);
  connection.onRequest((method) =>
    method === "workspace/configuration"
      ? [{ features: settings["cucumber.features"], glue: settings["cucumber.glue"] }]
      : null,
  );
  connection.onNotification("textDocument/publishDiagnostics", ({ uri, diagnostics }) =>
    waiting.get(uri)?.(diagnostics),
  );
  const indexed = new Promise((resolve, reject) => {
    connection.onClose(() => reject(new Error("the server has ended")));
    connection.onNotification("window/logMessage", ({ type, message }) => {
      if (type === 1) errors.push(message);
      if (type === 1 || message.includes("suggestions for auto complete")) resolve();
    });
  });
  connection.listen();
  await connection.sendRequest("initialize", {
    processId: process.pid,
    rootUri: pathToFileURL(workspace).href,
    capabilities: { textDocument: { completion: { completionItem: { snippetSupport: true } } } },
  });
  await connection.sendNotification("initialized", {});
  await indexed;
});

after(() => {
  connection?.dispose();
  server?.kill();
});

// Opens a document, and answers with its address and with the lines that the server flags.
async function open(text) {
  const uri = pathToFileURL(path.join(workspace, `tests/edge/features/${documents++}.feature`)).href;
  const published = new Promise((resolve) => waiting.set(uri, resolve));
  await connection.sendNotification("textDocument/didOpen", {
    textDocument: { uri, languageId: "cucumber", version: 1, text },
  });
  return { uri, flagged: (await published).map(({ range }) => text.split("\n")[range.start.line].trim()) };
}

async function flagged(text) {
  const document = await open(text);
  await connection.sendNotification("textDocument/didClose", { textDocument: { uri: document.uri } });
  return document.flagged;
}

async function completions(typed) {
  const line = `    When ${typed}`;
  const { uri } = await open(scenario([line]));
  return connection.sendRequest("textDocument/completion", {
    textDocument: { uri },
    position: { line: 2, character: line.length },
  });
}

const examples = () => JSON.parse(lblab("steps", "--format", "json")).map((step) => step.example);

test("no step of the catalogue, or of the suite that init writes, is flagged", async () => {
  for (const folder of [path.join(checkout, "features"), path.join(workspace, "tests/edge/features")]) {
    const names = fs.readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".feature"));
    assert.notEqual(names.length, 0);
    for (const name of names) {
      assert.deepEqual(await flagged(fs.readFileSync(path.join(folder, name), "utf8")), [], name);
    }
  }
});

test("no example of lblab steps is flagged", async () => {
  assert.deepEqual(await flagged(scenario(examples())), []);
});

test("optional parts in any order are not flagged", async () => {
  const file = path.join(checkout, "ci/editors/any-order.feature");
  lblab("lint", file);
  assert.deepEqual(await flagged(fs.readFileSync(file, "utf8")), []);
});

test("each example is flagged once it is misspelt", async () => {
  const misspelt = examples().map((example) => example.split("\n")[0].replace(" ", " x"));
  misspelt.push('Then the certificate for "shop" is isued', 'When a pod requests "http://shop/" over IPv4 over IPv5');
  assert.deepEqual(await flagged(scenario(misspelt)), misspelt);
});

test("completion offers our steps by their words", async () => {
  for (const [typed, label] of [
    ["force renewal", "I force a renewal of the certificate for {name}"],
    ["outside client gets HTTPS", "an outside client gets {name} over HTTPS"],
    ["a pod requ", "a pod requests {url}"],
    ["requests redirects", "{client} requests {url} following redirects"],
    ["response status within", "the response status is {int} within {duration}"],
  ]) {
    const labels = (await completions(typed)).map((item) => item.label);
    assert.ok(labels.includes(label), `"${typed}" gives:\n${labels.join("\n")}`);
    assert.ok(!labels.some((one) => one.includes("(?:")), "a regular expression is no label");
  }
});

test("a completion inserts a line that is a step, with a value that the suite uses", async () => {
  const [item] = await completions("force renewal");
  const inserted = item.textEdit.newText.replace(/\$\{\d+\|([^,|]*)[^|]*\|\}/g, "$1");
  assert.equal(inserted, 'I force a renewal of the certificate for "shop"');
});

test("the server has read every definition without an error", () => assert.deepEqual(errors, []));
