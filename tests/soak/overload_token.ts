import assert from "node:assert/strict";
import { connectLoadChat, LOAD_GENERATORS } from "../support/load_generators.ts";
import { callApi } from "../support/http.ts";
import { getMessageIds, readInboxHistory } from "../support/mail.ts";

/** The errors that a token may receive when it exceeds a limit, or on a server or database fault. */
const EXPECTED = /^(ok|overloaded|over_quota|busy|store_failed|outcome_unknown|closed|HTTP (429|503))$/;

/** A chat token that writes only to the user and soon exhausts its quota. */
export async function createOverloadToken(server) {
  const greedy = await connectLoadChat(server, "greedy");
  await callApi(server, server.token, "token_set", { name: "greedy", storage: 4 * 2 ** 20 });
  const floods = [() => greedy.flood(300, "list_chats", {})];
  for (const load of [LOAD_GENERATORS.queries, LOAD_GENERATORS.sends, LOAD_GENERATORS.waits]) {
    floods.push(await load(greedy, { count: 6, bytes: 1e6 }));
  }
  const user = {
    inbox: async (args) => (await callApi(server, server.token, "inbox", args, { user: "script" })).result,
  };
  let round = 0;
  return {
    /** Starts the next kind of flood, and resolves when each of its calls has been served or rejected. */
    async flood() {
      const outcomes = Object.keys(await floods[round++ % floods.length]());
      assert.deepEqual(outcomes.filter((outcome) => !EXPECTED.test(outcome)), []);
    },
    storedIds: async () => getMessageIds(await readInboxHistory(user)),
  };
}
