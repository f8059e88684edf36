import assert from "node:assert/strict";
import { TOKEN_QUOTA } from "../../../lib/limits.ts";
import { searchMessages } from "../../../lib/mail/commands/history/search_messages.ts";
import { handleHook } from "../../../lib/mail/commands/hooks/handle_hook.ts";
import { createToken, revokeToken } from "../../../lib/mail/commands/manage_tokens.ts";
import { namespaceId } from "../../../lib/mail/model/call_context.ts";
import { updateSession } from "../../../lib/mail/services/identity/sessions.ts";
import { findTokenPrincipal } from "../../../lib/mail/services/tokens/authentication.ts";
import { INDEX_EVERY, indexUpTo } from "../../../lib/mail/storage/bulk_indexes.ts";
import { keys } from "../../../lib/mail/storage/keys.ts";
import { getSession } from "../../../lib/mail/storage/sessions.ts";
import { hashSha256 } from "../../../lib/util/hash.ts";
import { createTestContext } from "../../support/call_context.ts";
import { HOUR_MS, MINUTE_MS } from "../../support/clock.ts";
import { createRange, getMessageIds } from "../../support/mail.ts";
import { openLocalMailbox } from "../local_mailbox.ts";

/** The token for "bob". `connection()` has the fields of one more connection with it. */
async function createBobToken({ mailbox }, options) {
  const principal = await findTokenPrincipal(mailbox, hashSha256((await createToken(mailbox, "bob", options)).token));
  return { principal, connection: () => ({ principal, sessionId: namespaceId(principal, crypto.randomUUID()) }) };
}

const countEntries = async ({ mailbox }, prefix) => (await mailbox.store.read((reader) => reader.list(prefix))).length;

/** The same mailbox, with a record of all that is read from it. */
function recordReads(mailbox) {
  const reads = [];
  const createRecordingProxy = (target) =>
    new Proxy(target, {
      get: (_, method) => (...args) => {
        if (method === "read") return target.read((reader) => args[0](createRecordingProxy(reader)));
        reads.push(JSON.stringify([method, args]));
        return target[method](...args);
      },
    });
  return { reads, mailbox: { ...mailbox, store: createRecordingProxy(mailbox.store) } };
}

Deno.test("a token's search makes the same reads whether or not others' mail contains the terms", async () => {
  await using local = await openLocalMailbox();
  const [ana, token] = [await local.chat("ana"), await createBobToken(local)];
  const bob = await local.chat("bob", token.connection());
  await bob.send({ to: ["ana"], text: "hello" });
  await Promise.all(createRange(INDEX_EVERY + 5).map(() => ana.send({ to: ["ana"], text: "pin=40417" })));
  await indexUpTo(local.mailbox, INDEX_EVERY);
  assert.deepEqual(getMessageIds(await searchMessages(local.mailbox, bob.context, { search: "hello" })), [1]);

  async function listSearchReads(words) {
    const { reads, mailbox } = recordReads(local.mailbox);
    assert.deepEqual(getMessageIds(await searchMessages(mailbox, bob.context, { search: words })), []);
    return reads;
  }
  const reads = await listSearchReads("pin=4");
  assert.deepEqual(reads, await listSearchReads("pin=5"));
  assert.ok(!reads.some((read) => read.includes(keys.segments[0])));
});

Deno.test("a token's search pages through all mail of its names, including mail older than the token", async () => {
  await using local = await openLocalMailbox();
  const [ana, old] = [await local.chat("ana"), await local.chat("bob.old")];
  const expected = [(await old.send({ to: ["ana"], text: "word" })).id];
  const token = await createBobToken(local, { withMail: true });
  const [bob, helper] = [await local.chat("bob", token.connection()), await local.chat("bob.x", token.connection())];
  const routes = [[ana, "bob"], [ana, "bob"], [ana, "bob"], [bob, "bob.x"], [helper, "ana"], [ana, "bob.old"]];
  for (const n of createRange(2 * INDEX_EVERY + 20)) {
    const [from, to] = routes[n % 7] ?? [ana, "ana"];
    const { id } = await from.send({ to: [to], text: "word" });
    if (routes[n % 7]) expected.unshift(id);
    if (n % 50 === 0) await bob.inbox();
  }
  await local.mailbox.indexing;
  const found = [];
  for (let page = { more: true }; page.more; found.push(...getMessageIds(page))) {
    page = await searchMessages(local.mailbox, bob.context, { search: "word", after: page.next, limit: 150 });
  }
  assert.deepEqual(found, expected);
});

Deno.test("a token's active names are limited, which keeps its groups usable", async () => {
  await using local = await openLocalMailbox();
  const ana = await local.chat("ana", { groups: ["builders"] });
  const token = await createBobToken(local, { groups: ["builders"] });
  const joinGroup = (name) => local.chat(name, { ...token.connection(), groups: ["builders"] });
  for (const n of createRange(TOKEN_QUOTA.names)) await joinGroup(`bob.${n}`);
  await assert.rejects(joinGroup("bob.more"), { code: "over_quota" });
  assert.equal((await ana.send({ to: ["#builders"] })).to.length, TOKEN_QUOTA.names);

  local.clock.ms += HOUR_MS;
  await joinGroup("bob.1");
  local.clock.ms += TOKEN_QUOTA.nameInUseMs - MINUTE_MS;
  for (const n of createRange(TOKEN_QUOTA.names - 1)) await joinGroup(`bob.later-${n}`);
  await assert.rejects(joinGroup("bob.2"), { code: "over_quota" });
});

Deno.test("over its quota a token's oldest unregistered sessions are closed, and revoking closes all", async () => {
  await using local = await openLocalMailbox();
  const { mailbox } = local;
  const [ana, token] = [await local.chat("ana"), await createBobToken(local)];
  const bob = await local.chat("bob", token.connection());
  const sessions = createRange(2 * TOKEN_QUOTA.sessions).map(() => createTestContext(token.connection()));
  for (const context of sessions) {
    local.clock.ms++;
    await mailbox.store.transact((tx) => updateSession(tx, mailbox, context, () => {}));
  }
  const isOpen = async ({ session }) => Boolean(await mailbox.store.read((reader) => getSession(reader, session.id)));
  const kept = [sessions[0], sessions.at(-TOKEN_QUOTA.sessions / 4), bob.context, ana.context];
  assert.deepEqual(await Promise.all(kept.map(isOpen)), [false, true, true, true]);
  assert.ok(await countEntries(local, keys.sessions) <= TOKEN_QUOTA.sessions + 1);
  await revokeToken(mailbox, "bob");
  assert.equal(await countEntries(local, keys.sessions), 1);
});

Deno.test("the records stored by a token's hooks are bounded", async () => {
  await using local = await openLocalMailbox();
  const { principal } = await createBobToken(local);
  for (const n of createRange(TOKEN_QUOTA.sessions)) {
    const report = { event: "prompt", conversation: `c${n}`, clientProcess: `p${n}`, queuesWakes: true };
    await handleHook(local.mailbox, createTestContext({ principal }), report);
  }
  const count = await countEntries(local, keys.clientProcesses);
  assert.ok(count > 0 && count <= TOKEN_QUOTA.sessions, String(count));
});

Deno.test("a chat that uses a new session for each call stays running", async () => {
  await using local = await openLocalMailbox();
  const { mailbox } = local;
  const [ana, token] = [await local.chat("ana"), await createBobToken(local)];
  async function session() {
    const fields = createTestContext(token.connection());
    await mailbox.store.transact((tx) => updateSession(tx, mailbox, fields, () => {}));
    return { principal: fields.principal, sessionId: fields.session.id, isHttp: true };
  }
  await local.chat("bob", await session());
  for (const minutes of [20, 20, 600]) {
    local.clock.ms += minutes * MINUTE_MS;
    await local.connection(await session()).inbox({ chat: "bob" });
    assert.deepEqual((await ana.send({ to: ["bob"] })).inactive, []);
  }
});
