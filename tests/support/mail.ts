// Helpers shared by the mail tests.
import { MAX_WAIT_SECONDS } from "../../lib/limits.ts";
import { openTestMailbox, TRANSPORTS } from "./chat.ts";
import { createSandbox } from "./sandbox.ts";
import { waitUntil } from "./timeouts.ts";

/** Declares a test of a rule that no transport affects. The test receives a new mailbox and its sandbox. */
export function testWithMailbox(testName, test, transport = "stdio") {
  Deno.test(testName, async () => {
    await using sandbox = createSandbox();
    await test(await openTestMailbox(sandbox, transport), sandbox);
  });
}

/** Declares a test once for each transport: for sessions, waits, cancellation, notifications and size limits. */
export function testEachTransport(testName, test) {
  for (const transport of TRANSPORTS) testWithMailbox(`${testName} (${transport})`, test, transport);
}

export const getMessageTexts = ({ messages }) => messages.map(({ text }) => text);
export const getMessageIds = ({ messages }) => messages.map(({ id }) => id);
/** Returns [1, 2, …, count]. */
export const createRange = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** Reads a chat's unread mail until none is left. */
export async function drainInbox(chat) {
  const messages = [];
  while (true) {
    const page = await chat.inbox({ limit: 200 });
    messages.push(...page.messages);
    if (!page.more) return { messages };
  }
}

/** Returns all mail that a chat has received, oldest first, without marking it read. */
export async function readInboxHistory(chat) {
  const messages = [];
  while (true) {
    const page = await chat.inbox({ view: "all", after: messages.at(-1)?.id ?? 0, limit: 200 });
    messages.push(...page.messages);
    if (!page.more) return { messages };
  }
}

/** Returns the full text of a message, read across all its pages. */
export async function readFullText(chat, id) {
  let text = "";
  let cursor;
  do {
    const page = await chat.read({ id, cursor });
    text += page.text;
    cursor = page.cursor;
  } while (cursor);
  return text;
}

/** Sends `draft(1)` … `draft(count)` concurrently. */
export async function sendMessages(chat, count, draft) {
  const results = [];
  for (let start = 0; start < count; start += 100) {
    results.push(
      ...await Promise.all(createRange(Math.min(100, count - start)).map((n) => chat.send(draft(start + n)))),
    );
  }
  return results;
}

/** Starts a long poll and resolves once it has found no mail and is waiting. `result` is the call's promise. */
export async function startLongPoll(chat, tool, { wait = 40, ...args } = {}) {
  const countEvents = (event) => countLoggedWaits(chat.box, event, Math.min(wait, MAX_WAIT_SECONDS));

  /** Runs an action and resolves when a server has logged the event. */
  async function runUntilLogged(event, step) {
    const before = countEvents(event);
    step();
    await waitUntil(() => countEvents(event) > before, `a note that the wait ${event}`);
  }

  const control = new AbortController();
  const { promise: result, resolve } = Promise.withResolvers();
  result.catch(() => {});
  await runUntilLogged("began", () => resolve(chat[tool]({ wait, ...args }, { signal: control.signal })));
  return { result, cancel: () => runUntilLogged("ended", () => control.abort()) };
}

/** Returns how many long polls of this duration the sandbox's servers have logged as "began" or "ended". */
export function countLoggedWaits(sandbox, event, seconds) {
  Deno.writeTextFileSync(sandbox.waitLogPath, "", { append: true });
  return Deno.readTextFileSync(sandbox.waitLogPath).split("\n").filter((line) => line === `${event} ${seconds}`)
    .length;
}
