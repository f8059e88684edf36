import { setTimeout as sleep } from "node:timers/promises";

/** Error codes that a stopped or dead process or a failing database may cause. Any other ends the run. */
const EXPECTED = new Set(["busy", "outcome_unknown", "store_failed", "unreachable"]);

const getProjectPrefix = (address) => address.slice(0, address.indexOf("/") + 1);

/** An address as `reader` was shown it, with its project. The command line has none. */
export function qualifyAddress(shown, reader) {
  return shown === "cli" || getProjectPrefix(shown) ? shown : getProjectPrefix(reader) + shown;
}

/** One `project/name` in the soak, across its sessions. It records its results in the history. */
export async function createParticipant(name, start, history) {
  const [project, bareName] = name.split("/");
  const who = { name: bareName, register: { project } };
  // A repeated refresh ends the OAuth grant, and with it the calls that are waiting.
  const expectedCodes = bareName === "oauth" ? new Set([...EXPECTED, "unauthorized"]) : EXPECTED;
  let chat = start(who);
  await chat;
  const calls = new Set();

  /** Resolves to `{result}`, or to `{error}` if a fault interrupted the call. */
  async function attemptCall(tool, args) {
    const call = { tool, control: new AbortController() };
    const current = await chat;
    calls.add(call);
    try {
      return { result: await current[tool](args, { signal: call.control.signal }) };
    } catch (error) {
      if (error.refused && !expectedCodes.has(error.code)) throw new Error(`${name}: ${error.code}: ${error.message}`);
      await sleep(10);
      return { error };
    } finally {
      calls.delete(call);
    }
  }

  return {
    name,
    chat: () => chat,
    /** Sends once, or with a key until it is acknowledged. */
    async send(draft) {
      // Within its project a chat uses bare names, which the other project has too.
      const to = draft.to.map((address) => address.replace(`${project}/`, ""));
      let outcome;
      do outcome = await attemptCall("send", { ...draft, to }); while (outcome.error && draft.key);
      history.sent(name, draft, outcome);
    },
    /** Reads a page and returns whether the inbox may have more. */
    async read(wait) {
      const { result, error } = await attemptCall("inbox", { wait });
      history.read(name, result);
      return Boolean(error) || result.more;
    },
    /** Cancels all in-flight calls, or only those of one tool. */
    cancel(only) {
      for (const { tool, control } of [...calls]) if (tool === (only ?? tool)) control.abort();
    },
    async restart() {
      const killed = await chat;
      chat = killed.kill().then(() => start(who));
      await chat;
    },
  };
}
