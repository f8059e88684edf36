import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DASHBOARD_CALL_CONTEXT } from "../../lib/dashboard/page_context.ts";
import { keys } from "../../lib/mail/storage/keys.ts";
import { getMessage } from "../../lib/mail/storage/messages.ts";
import { browseOperations } from "../../lib/operations/browse.ts";
import { createLocalMailboxClient } from "../../lib/operations/mailbox_client.ts";
import { openLocalMailbox } from "../mail/local_mailbox.ts";
import { normalizeCommandPath } from "../support/platform.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";

const DASHBOARD_DIRECTORY = join(PROJECT_ROOT, "lib", "dashboard");
/** The login store and the change feed. */
const STORE_USERS = ["events.ts", "login_store.ts"];

/** Returns the dashboard's source files whose text satisfies `predicate`. */
function findSourceFiles(predicate) {
  return readdirSync(DASHBOARD_DIRECTORY, { recursive: true })
    .filter((path) => /\.tsx?$/.test(path) && predicate(readFileSync(join(DASHBOARD_DIRECTORY, path), "utf8")))
    .map(normalizeCommandPath).sort();
}

/** Returns the dashboard's source files with a run-time import whose specifier matches `pattern`. */
function findImporters(pattern) {
  return findSourceFiles((source) =>
    source.replace(/^(import|export) type [^;]*;/gm, "").matchAll(/\b(?:from|import)\s*\(?"([^"]+)"/g)
      .some(([, specifier]) => pattern.test(specifier))
  );
}

Deno.test("the dashboard imports no mail command or operation handler at run time", () => {
  assert.deepEqual(findImporters(/\/mail\/commands\/|\/browse_handlers\.ts/), []);
});

Deno.test("only the login store and the change feed import storage, services or the store at run time", () => {
  assert.deepEqual(findImporters(/\/(mail\/storage|mail\/services|kv)\//), STORE_USERS);
});

Deno.test("only the login store and the change feed access the store", () => {
  assert.deepEqual(findSourceFiles((source) => /\.store\b|\{ store\b/.test(source)), STORE_USERS);
});

Deno.test("the dashboard passes a Mailbox only from its routes to the login store and the change feed", () => {
  assert.deepEqual(findSourceFiles((source) => /\bMailbox\b/.test(source)), [
    "app.tsx",
    "authenticated_routes.tsx",
    ...STORE_USERS,
  ]);
});

Deno.test("every browse operation requires the owner, and its arguments and result survive JSON", async () => {
  await using local = await openLocalMailbox();
  const ana = await local.chat("ana");
  const files = [{ name: "a.json", bytes: new TextEncoder().encode("[1]") }];
  const { id } = await ana.send({ to: ["human"], text: "needle", request: true, files });
  await local.human.send({ replyTo: id });
  const encode = (text) => new TextEncoder().encode(text);
  const other = await ana.send({
    to: ["ana"],
    files: [{ name: "a.csv", bytes: encode("n,m\n1,2\n") }, { name: "a.diff", bytes: encode("@@ -1 +1 @@\n-a\n+b\n") }],
  });
  const changes = { state: "applied", files: 1, insertions: 1, deletions: 0, id: crypto.randomUUID() };
  await local.mailbox.store.transact(async (tx) =>
    tx.set(keys.message(other.id), { ...await getMessage(tx, other.id), changes })
  );
  const client = createLocalMailboxClient(local.mailbox, DASHBOARD_CALL_CONTEXT);
  const limits = { openRequestLimit: 5, countedChatLimit: 5 };
  const { chats: [chat] } = await client.call(browseOperations.readMailboxSummary, limits);
  const cases = {
    readMailboxSummary: [limits, (result) => result.openRequestCount, 1],
    readCountedChats: [{ ids: [chat.id, "missing"] }, ({ chats }) => chats.map(({ unread }) => unread), [2]],
    readMessageSlice: [{ selection: { of: "everyone" }, limit: 1 }, (result) => result.older, other.id],
    readThreadSummary: [{ id: id + 1 }, (result) => result.first.text, "needle"],
    readChangeViews: [{ ids: [id, other.id] }, (result) => result, [{ id: other.id, changes, attachments: [] }]],
    findNextReplyCursor: [{ thread: id, limit: 5, before: id + 1 }, (result) => result.cursor, id + 2],
    readMessageDetails: [{ id }, (result) => result.data, { kind: "json", file: "a.json" }],
    readMessageData: [{ id, query: "size()" }, (result) => result.text, "1"],
    readLineView: [{ id, unit: "lines" }, (result) => result.rows[0].parts, ["[1]"]],
    readDiffView: [{ id: other.id, file: "a.diff" }, (result) => result.addedCount, 1],
    readTableView: [{ id: other.id, file: "a.csv", from: 0, rowLimit: 5 }, (result) => result.rows, [["1", "2"]]],
    readDownload: [{ id }, (result) => atob(result.exact.base64), "[1]"],
    searchTrackedMessages: [{ search: "needle" }, ({ messages }) => messages.map(({ id }) => id), [id]],
  };
  for (const [name, operation] of Object.entries(browseOperations)) {
    const [args, select, expected] = cases[name];
    assert.equal(operation.access, "owner", name);
    const result = await client.call(operation, operation.getInputSchema().parse(args));
    assert.deepEqual(select(JSON.parse(JSON.stringify(result))), expected, name);
  }
});
