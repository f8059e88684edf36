// A process that runs one command line of the bundled product after another, so that its code is loaded only once.
// Each gets its own arguments, environment, directory and standard streams, and is ended as by an exit.
import { pathToFileURL } from "node:url";
import { format } from "node:util";
import "../note_waits.js";
import { decodeFrames, encodeFrame } from "./frames.ts";
import { ProcessResources } from "./process_resources.js";

const { stdin, stdout } = Deno;
const mainUrl = pathToFileURL(Deno.args[0]);
const { runCli } = await import(new URL("lib/cli/run_cli.js", mainUrl));
const resources = new ProcessResources();
const idleDirectory = Deno.cwd();
/** The current command line: `input` is the controller of its stdin. */
let invocation;

function sendFrame(type, payload) {
  const frame = encodeFrame(type, payload);
  for (let offset = 0; offset < frame.length;) offset += stdout.writeSync(frame.subarray(offset));
}

function createOutputStream(type) {
  function writeSync(bytes) {
    if (invocation) sendFrame(type, bytes);
    return bytes.length;
  }
  return {
    writeSync,
    write: (bytes) => Promise.resolve(writeSync(bytes)),
    writable: new WritableStream({ write: (bytes) => void writeSync(bytes) }),
    isTerminal: () => false,
  };
}

function createInputStream(readable) {
  let reader;
  async function read(buffer) {
    const { value, done } = await (reader ??= readable.getReader({ mode: "byob" })).read(new Uint8Array(buffer.length));
    if (done) return null;
    buffer.set(value);
    return value.length;
  }
  return { read, readable, isTerminal: () => false };
}

async function runInvocation({ args, env, cwd }) {
  const current = invocation = {};
  for (const name of Object.keys(Deno.env.toObject())) Deno.env.delete(name);
  for (const [name, value] of Object.entries(env)) Deno.env.set(name, value);
  Deno.chdir(cwd);
  const properties = {
    args,
    mainModule: mainUrl.href,
    stdin: createInputStream(new ReadableStream({ type: "bytes", start: (input) => void (current.input = input) })),
    stdout: createOutputStream("stdout"),
    stderr: createOutputStream("stderr"),
  };
  for (const [name, value] of Object.entries(properties)) Object.defineProperty(Deno, name, { value });
  const code = await runCli(args, env);
  if (invocation !== current) return;
  resources.dispatchUnload();
  // An exit leaves an open database as it is, whereas closing it would checkpoint its WAL.
  if (resources.hasOpenDatabase()) Deno.exit(code);
  endInvocation();
  sendFrame("exit", String(code));
}

function endInvocation() {
  invocation = undefined;
  resources.releaseAll();
  Deno.chdir(idleDirectory);
}

async function* readChunks() {
  const buffer = new Uint8Array(2 ** 16);
  for (let length; (length = await stdin.read(buffer)) !== null;) yield buffer.slice(0, length);
}

async function serveFrames() {
  for await (const { type, payload } of decodeFrames(readChunks())) {
    if (type === "start") runInvocation(JSON.parse(payload));
    else if (type === "stdin") invocation?.input.enqueue(new Uint8Array(payload));
    else if (type === "stdinEnd") {
      invocation?.input.close();
      invocation?.input.byobRequest?.respond(0);
    } else {
      endInvocation();
      await resources.waitUntilIdle();
      sendFrame("idle");
    }
  }
  Deno.exit();
}

console.error = (...values) => Deno.stderr.writeSync(new TextEncoder().encode(`${format(...values)}\n`));
// Releasing the resources makes the pending operations on them fail.
addEventListener("unhandledrejection", (event) => invocation || event.preventDefault());
serveFrames();
