// Runs random steps against the product and a reference model. The two must agree after every step.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { assertErrorCode } from "../support/chat.ts";
import { testEachTransport } from "../support/mail.ts";

/** Each chat as `project/name`, with "" for no project, and its groups. */
const GROUPS = {
  "shop/ana": ["w"],
  "shop/bob": ["w", "x"],
  "blog/ana": ["w"],
  "blog/cy": [],
  "/bob": ["x"],
  "/dee": [],
};
const CHATS = Object.keys(GROUPS);
const SEED = Number(Deno.env.get("SEED") ?? 2027);

const getProject = (chat) => chat.split("/")[0];
const getName = (chat) => chat.split("/")[1];

/** Resolves an address for a sender, as documented. Returns no chats if it must be rejected. */
function resolveAddress(sender, address) {
  const [last, project] = address.split("/").reverse();
  const matchesAddress = (chat) =>
    last === "*" || last === getName(chat) || GROUPS[chat].some((group) => last === `#${group}`);
  const listMatchesInProject = (project) =>
    CHATS.filter((chat) => matchesAddress(chat) && (project === "*" || project === getProject(chat)));
  const own = getProject(sender);
  const anywhere = own === "" && new Set(listMatchesInProject("*").map(getProject)).size === 1 ? ["*"] : [];
  const candidateProjects = project !== undefined ? [project] : last === "*" ? [own] : [own, "", ...anywhere];
  const found = candidateProjects.map(listMatchesInProject).find(({ length }) => length > 0) ?? [];
  return found.filter((chat) => chat !== sender || last === getName(chat));
}

/** Formats a chat's address for a reader: bare within its project, or if it has no project and is not shadowed. */
function formatAddress(reader, chat) {
  const isBare = getProject(chat) === getProject(reader) ||
    (getProject(chat) === "" && !CHATS.includes(`${getProject(reader)}/${getName(chat)}`));
  return isBare ? getName(chat) : chat;
}

const who = fc.constantFrom(...CHATS);
const address = fc.oneof(
  who,
  who.map(getName),
  fc.constantFrom("#w", "#x", "shop/#w", "blog/#x", "/#x", "*", "shop/*", "*/*", "blog/bob"),
);
const defineStep = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), who, ...fields }),
});
const STEP = fc.oneof(
  defineStep(18, "send", {
    to: fc.array(address, { minLength: 1, maxLength: 2 }),
    text: fc.string({ unit: "grapheme" }),
  }),
  defineStep(12, "reply", { choice: fc.nat() }),
  defineStep(14, "read", { limit: fc.integer({ min: 1, max: 4 }), peek: fc.boolean() }),
  defineStep(4, "thread", { choice: fc.nat() }),
  defineStep(1, "restart"),
  defineStep(1, "takeover"),
);

const pickComparedFields = ({ id, from, to, text, thread_id, reply_to }) => ({
  id,
  from,
  to,
  text,
  thread_id,
  reply_to,
});
const createViewMapper = (reader) => (message) => ({
  ...message,
  from: formatAddress(reader, message.from),
  to: message.to.map((chat) => formatAddress(reader, chat)),
});

testEachTransport(
  "sends, reads, replies, restarts and takeovers in projects agree with a reference model",
  async (mail) => {
    const start = (chat, more) =>
      mail.chat(getName(chat), { register: { project: getProject(chat), groups: GROUPS[chat], ...more } });
    const chats = Object.fromEntries(await Promise.all(CHATS.map(async (chat) => [chat, await start(chat)])));
    const stored = [];
    const unread = Object.fromEntries(CHATS.map((chat) => [chat, []]));
    let refused = 0;

    async function send(from, args, recipients, parent) {
      const result = await chats[from].send(args);
      // The delivery order within a group or `*` is unspecified.
      const getRecipientIndex = (chat) => result.to.indexOf(formatAddress(from, chat));
      const [id, to] = [stored.length + 1, recipients.toSorted((a, b) => getRecipientIndex(a) - getRecipientIndex(b))];
      const message = { id, from, to, text: args.text, thread_id: parent?.thread_id ?? id, reply_to: parent?.id };
      stored.push(message);
      for (const chat of to) unread[chat].push(message);
      assert.deepEqual([result.id, result.thread_id, result.to], [
        id,
        message.thread_id,
        createViewMapper(from)(message).to,
      ]);
      assert.deepEqual(result.to.flatMap((address) => resolveAddress(from, address)), to);
    }

    async function replaceSession(chat, register) {
      chats[chat] = await start(chat, register);
      assert.equal(chats[chat].registered.unread, unread[chat].length);
    }

    const steps = {
      async send({ who, to, text }) {
        const [args, meant] = [{ to, text: `<${text}>` }, to.map((address) => resolveAddress(who, address))];
        if (meant.every(({ length }) => length > 0)) return await send(who, args, [...new Set(meant.flat())]);
        assert.match(
          (await assertErrorCode(chats[who].send(args))).code,
          /^(unknown_chat|unknown_group|no_recipients)$/,
        );
        refused++;
      },
      async reply({ who, choice }) {
        const known = stored.filter(({ from, to }) => from === who || to.includes(who));
        const parent = known[choice % known.length];
        if (!parent) return;
        await send(
          who,
          { reply_to: parent.id, text: "reply" },
          parent.from === who ? parent.to : [parent.from],
          parent,
        );
      },
      async read({ who, limit, peek }) {
        const { messages, more } = await chats[who].inbox({ limit, peek });
        assert.deepEqual(messages.map(pickComparedFields), unread[who].slice(0, limit).map(createViewMapper(who)));
        assert.equal(more, unread[who].length > limit);
        if (!peek) unread[who].splice(0, limit);
      },
      async thread({ who, choice }) {
        const member = stored[choice % stored.length];
        if (!member) return;
        const expected = stored.filter(({ thread_id }) => thread_id === member.thread_id).map(createViewMapper(who));
        const { messages, more } = await chats[who].thread({ id: member.id });
        assert.deepEqual(messages.map(pickComparedFields), more ? expected.slice(0, messages.length) : expected);
      },
      async restart({ who }) {
        await (chats[who].killWhileIdle ?? chats[who].close)();
        await replaceSession(who);
      },
      async takeover({ who }) {
        const replaced = chats[who];
        await replaceSession(who, { takeover: true });
        await assertErrorCode(replaced.inbox(), "replaced");
        await replaced.close();
      },
    };

    const plan = await fc.sample(fc.noBias(STEP), { seed: SEED, numRuns: 300 });
    assert.deepEqual(new Set(plan.map(({ kind }) => kind)), new Set(Object.keys(steps)));
    for (const [index, next] of plan.entries()) {
      await steps[next.kind](next).catch((cause) => {
        throw new Error(`Step ${index} of seed ${SEED}: ${JSON.stringify(next)}`, { cause });
      });
    }
    assert.ok(refused > 5 && stored.length > 100, `${refused} refused, ${stored.length} stored`);
  },
);
