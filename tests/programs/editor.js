// node editor.js SCENARIO ARGUMENT...: drives `pdbg dap` with Microsoft's test client, and checks each message against the protocol's schema.
const assert = require("assert");
const { spawn } = require("child_process");
const fs = require("fs");
const path = require("path");
const { DebugClient } = require("@vscode/debugadapter-testsupport");
const Ajv = require("ajv-draft-04");

const schema = require("debugProtocol.json");
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "dap");
const capitalised = (name) => name[0].toUpperCase() + name.slice(1);
const lineOf = (file, mark) => fs.readFileSync(file, "utf8").split("\n").findIndex((line) => line.endsWith(`@${mark}`)) + 1;

const adapter = spawn("pdbg", ["dap", "--hang-after", "1"], { stdio: ["pipe", "pipe", "inherit"] });
const ended = new Promise((resolve) => adapter.on("exit", resolve));
const client = new DebugClient("", "", "pdbg");
client.defaultTimeout = 120000;
client.connect(adapter.stdout, adapter.stdin);
const messages = [];
let unread = Buffer.alloc(0);
adapter.stdout.prependListener("data", (bytes) => {
  unread = Buffer.concat([unread, bytes]);
  for (let head; (head = /^Content-Length: (\d+)\r\n\r\n/.exec(unread.toString("latin1", 0, 40))); ) {
    const end = head[0].length + Number(head[1]);
    if (unread.length < end) return;
    const message = JSON.parse(unread.subarray(head[0].length, end));
    const name = message.type === "event" ? `${capitalised(message.event)}Event` : message.success ? `${capitalised(message.command)}Response` : "ErrorResponse";
    assert(message.request_seq === 0 || ajv.validate(`dap#/definitions/${name}`, message), `${JSON.stringify(message)}: ${ajv.errorsText()}`);
    messages.push(message), (unread = unread.subarray(end));
  }
  assert(unread.length < 40, `not the protocol: ${unread}`);
});

const ask = async (command, args) => (await client.send(command, args)).body;
const until = async (event, command, args) => (await Promise.all([client.waitForEvent(event), ask(command, args)]))[0].body;
const threads = async () => (await ask("threads")).threads.map(({ id, name }) => `${id}:${name.split(" ")[0]}`);
const top = async (threadId) => (await ask("stackTrace", { threadId })).stackFrames[0];
const children = async (parent, more) => Object.fromEntries((await ask("variables", { variablesReference: parent.variablesReference, ...more })).variables.map((one) => [one.name, one]));
const scope = async (frameId) => (await ask("scopes", { frameId })).scopes[0];
const value = async (expression, frameId, context = "watch") => (await ask("evaluate", { expression, frameId, context })).result;
const output = () => messages.filter((message) => message.event === "output").map((message) => message.body.output).join("");
const setLines = async (file, breakpoints) => (await ask("setBreakpoints", { source: { path: path.resolve(file) }, breakpoints })).breakpoints;

const editorsOwn = { name: "My configuration", type: "pdbg", noDebug: false, __sessionId: "1" };

const scenarios = {
  async steps(program, ...launcher) {
    const at = (mark) => lineOf("editor.cpp", mark);
    await until("initialized", "launch", { ...editorsOwn, program, stopOnEntry: true, env: { GREETING: "hello $HOME" }, ...(launcher.length ? { launcher } : { ranks: 3 }) });
    const set = await setLines("editor.cpp", [{ line: at("split") }, { line: at("loop"), logMessage: "i is {i}", condition: "i == 2" }, { line: 1, hitCondition: "often" }]);
    assert.deepEqual(set.map((one) => one.verified), [true, true, false]);
    assert.equal((await until("stopped", "configurationDone")).reason, "entry");
    assert.equal((await until("stopped", "continue", { threadId: 1 })).reason, "breakpoint");
    assert.deepEqual(await threads(), ["1:0-2"]);
    assert.match(output(), /\[1\] hello \$HOME\n/), assert.match(output(), /\] i is 2\n/), assert.doesNotMatch(output(), /i is 3/);

    let frame = await top(1);
    assert.deepEqual([frame.line, frame.source.path], [at("split"), path.resolve("editor.cpp")]);
    const locals = await scope(frame.id), { rank, cell, field } = await children(locals);
    assert.equal(rank.value, "[0] 0; [1] 1; [2] 2");
    const ofRank = (await children(cell))["[1]"];
    assert.equal((await children(ofRank)).owner.value, "1");
    assert.equal((await ask("setVariable", { variablesReference: ofRank.variablesReference, name: "mass", value: "9" })).value, "9");
    assert.equal(await value("cell.mass", frame.id, "hover"), "[0,2] 0.5; [1] 9");
    await assert.rejects(value("rank = 3", frame.id, "hover"));
    assert.equal(field.indexedVariables, 1000);
    assert.deepEqual(Object.values(await children(field, { filter: "indexed", start: 900, count: 2 })).map((one) => one.name + one.value), ["[900]900", "[901]901"]);
    assert.match(await value("on 2 print rank", frame.id, "repl"), /^\[2\] 2$/);
    assert.equal(await value("rank > 5", frame.id, "repl"), "false");
    const labels = async (text) => (await ask("completions", { text, column: text.length + 1 })).targets.map((one) => one.label);
    assert.deepEqual([await labels("queu"), await labels("cell.ma")], [["queues"], ["mass"]]);

    await until("stopped", "next", { threadId: 1 });
    assert.deepEqual(await threads(), ["1:0,2", "2:1"]);
    assert.match((await until("stopped", "next", { threadId: 1 })).text, /Blocked.*MPI_Barrier.*rank 1/s);
    assert.equal((await top(1)).name, "main → MPI_Barrier");
    await until("stopped", "stepIn", { threadId: 2 });
    assert.equal((await top(2)).line, at("inside"));
    await until("stopped", "stepOut", { threadId: 2 });
    assert.equal((await top(2)).name, "main");

    await setLines("editor.cpp", []);
    await ask("setFunctionBreakpoints", { breakpoints: [{ name: "add", hitCondition: "3" }] });
    await until("stopped", "continue", { threadId: 1 });
    assert.deepEqual(await threads(), ["1:0-2"]);
    frame = await top(1);
    assert.equal(await value("amount", frame.id), "3");
    await ask("setFunctionBreakpoints", { breakpoints: [] });
    const { dataId } = await ask("dataBreakpointInfo", { name: "total", frameId: frame.id });
    await ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
    assert.equal((await until("stopped", "continue", { threadId: 1 })).reason, "data breakpoint");
    await ask("setDataBreakpoints", { breakpoints: [] });
    await ask("setExceptionBreakpoints", { filters: ["throw", "fpe"] });
    assert.equal((await until("stopped", "continue", { threadId: 1 })).reason, "exception");
    assert.match((await until("stopped", "continue", { threadId: 1 })).text, /0 \/ 0 makes NaN/);
    await ask("setExceptionBreakpoints", { filters: [] });
    assert.equal((await until("stopped", "restart", {})).reason, "entry");
    await until("terminated", "continue", { threadId: 1 });
    assert.equal(messages.find((message) => message.event === "exited").body.exitCode, 0);
  },

  async trouble(program, how) {
    await until("initialized", "launch", { program, args: [how], ranks: "2" });
    const stop = await until("stopped", "configurationDone");
    assert.match(stop.text, how === "hang" ? /^Deadlock/ : /^Crash. Rank 1 got SIGSEGV/);
    assert.equal((await ask("exceptionInfo", { threadId: stop.threadId })).description, stop.text);
  },

  async dump(folder) {
    await until("initialized", "attach", { ...editorsOwn, files: [folder] });
    const stop = await until("stopped", "configurationDone");
    assert.deepEqual([stop.reason, stop.threadId], ["exception", 2]);
    assert.equal((await children(await scope((await top(2)).id))).nowhere.value, "0x0");
    await assert.rejects(ask("next", { threadId: 2 }), /live rank/);
  },

  async attach(job, ending) {
    await until("initialized", "attach", { ...editorsOwn, job: Number(job), matching: "ring" });
    await until("stopped", "configurationDone");
    await ask("continue", { threadId: 1 });
    assert.equal((await until("stopped", "pause", { threadId: 1 })).reason, "pause");
    await ask("setFunctionBreakpoints", { breakpoints: [{ name: "mix" }] });
    await until("stopped", "continue", { threadId: 1 });
    if (ending === "killed") process.kill(process.pid, "SIGKILL");
  },

  async configured(json) {
    const configuration = JSON.parse(json);
    await until("initialized", configuration.request, configuration);
    await ask("setFunctionBreakpoints", { breakpoints: [{ name: "mix" }] });
    await until("stopped", "configurationDone");
    // A rank that was past it in this round waits for those that stop there.
    const stop = await until("stopped", "continue", { threadId: 1 });
    assert.equal((await top(stop.threadId)).name, "mix");
  },

  async mistakes() {
    adapter.stdin.write("Content-Length: 5\r\n\r\n{oops" + `Content-Length: 5000000\r\n\r\n${"x".repeat(5000000)}\r\n`);
    await assert.rejects(ask("stackTrace", { threadId: 1 }), /no job/);
    assert.deepEqual(messages.filter((message) => message.request_seq === 0).map((message) => /no request|past the limit/.test(message.message)), [true, true]);
    await assert.rejects(ask("launch", { ranks: 2 }), /program/);
    await assert.rejects(ask("launch", { program: "true" }), /"ranks" or "launcher"/);
    await assert.rejects(ask("launch", { program: "./absent", ranks: 2 }), /absent/);
    await assert.rejects(ask("launch", { program: "true", ranks: 2, env: { "A=1": "" } }), /"env"/);
    await assert.rejects(ask("attach", { job: "soon" }), /"job"/);
  },
};

(async () => {
  await ask("initialize", { adapterID: "pdbg", linesStartAt1: true, columnsStartAt1: true, pathFormat: "path" });
  await scenarios[process.argv[2]](...process.argv.slice(3));
  await ask("disconnect", {});
  assert.equal(await ended, 0);
  console.log("passed"), process.exit(0);
})().catch((error) => (console.error(error, messages.slice(-6).map((message) => JSON.stringify(message))), process.exit(1)));
