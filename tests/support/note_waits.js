// Preloaded into test servers. A long poll sets its timer once it has found no mail and has subscribed, so the
// start and end of each long timer are logged to a file in the sandbox, which `startLongPoll` reads.
import { STORE_TIMEOUT_MS } from "../../lib/kv/limits.ts";

const { setTimeout: set, clearTimeout: clear } = globalThis;
const lengths = new WeakMap();
/** A stack frame of the long poll: its function, or its module in version 0.1.0. */
const LONG_POLL_FRAME = /\blongPoll\b|\/mail\/wait\.ts/;

function logEvent(event, ms) {
  const path = Deno.env.get("TEST_WAIT_LOG");
  if (path === undefined) return;
  try {
    Deno.writeTextFileSync(path, `${event} ${Math.round(ms / 100) / 10}\n`, { append: true });
  } catch { /* The sandbox is gone. */ }
}

globalThis.setTimeout = (run, ms, ...args) => {
  const timer = set(run, ms, ...args);
  // A stack trace for the timeout of every store call would take a tenth of the CPU time.
  if (ms > 900 && ms !== STORE_TIMEOUT_MS && LONG_POLL_FRAME.test(new Error().stack)) {
    lengths.set(Object(timer), ms);
    logEvent("began", ms);
  }
  return timer;
};

globalThis.clearTimeout = (timer) => {
  if (lengths.has(timer)) logEvent("ended", lengths.get(timer));
  clear(timer);
};
