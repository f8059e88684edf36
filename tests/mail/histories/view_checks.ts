// Compares every view of the requests with the model, and so with the other views.
import assert from "node:assert/strict";
import { awaitRequests } from "../../../lib/mail/commands/inbox/await_requests.ts";
import { readInbox } from "../../../lib/mail/commands/inbox/read_inbox.ts";
import { readOverview } from "../../../lib/mail/commands/read_overview.ts";
import { getExpectedProgress, listCandidates, USER } from "./liveness_model.ts";
import { isOpen, isPending } from "./request_model.ts";
import { createCall } from "./simulation.ts";

const PAGE_SIZE = 200;
const COMMON_FIELDS = ["state", "claimed_by", "owed_by", "inactive"];
const OVERVIEW_FIELDS = [...COMMON_FIELDS, "held_by", "blocked_by", "queued"];
const ALL_FIELDS = [...OVERVIEW_FIELDS, "stalled"];

/** Compares `fields`. A list's order is ignored, and an empty list equals an absent one. */
export function assertProgress(viewName, actual, expected, fields) {
  const normalizeValue = (value) => Array.isArray(value) ? value.toSorted().join() || undefined : value;
  const pickFields = (line) => Object.fromEntries(fields.map((field) => [field, normalizeValue(line?.[field])]));
  const [shown, modelled] = [pickFields(actual), pickFields(expected)];
  const message = `#${expected.id} in ${viewName}: ${JSON.stringify(shown)}, expected ${JSON.stringify(modelled)}`;
  assert.deepEqual(shown, modelled, message);
}

/** Checks the `open`, `sent` and `for` views of the open chat `name`, and returns the messages that `for` delivered. */
export async function checkInboxViews({ mailbox, model, contexts }, name) {
  const readView = (view) => readInbox(mailbox, createCall(contexts.get(name)), { view, limit: PAGE_SIZE });
  const open = await readView("open");
  const available = model.requests.filter((request) => listCandidates(model, request).includes(name));
  assert.deepEqual(open.messages.map(({ id }) => id), available.map(({ id }) => id), `the open view of ${name}`);

  const own = model.requests.filter(({ from }) => from === name);
  if (own.length === 0) return [];
  const sent = await readView("sent");
  const awaited = await awaitRequests(mailbox, createCall(contexts.get(name)), { for: own.map(({ id }) => id) });
  assert.deepEqual(open.requests?.map(({ id }) => id) ?? [], own.filter(isOpen).map(({ id }) => id));
  for (const request of own) {
    const expected = getExpectedProgress(model, request);
    const findLine = (lines) => lines.find(({ id }) => id === request.id);
    assertProgress("for", findLine(awaited.requests), expected, ALL_FIELDS);
    if (isOpen(request)) assertProgress("open", findLine(open.requests), expected, ALL_FIELDS);
    const { owed_by = [], ...message } = findLine(sent.messages);
    const assignees = summarizeAssignees(owed_by, ({ status }) => status === "inactive");
    assertProgress("sent", { ...message, ...assignees }, expected, COMMON_FIELDS);
  }
  return awaited.messages;
}

/** Checks the overview's row of each request, and that a job has at most one worker in it. */
export async function checkOverview({ mailbox, model, local }) {
  // An unread question to the user would put its request in the stage `needs_you`, even after the answer.
  await local.human.inbox({ limit: PAGE_SIZE });
  const { rows } = await readOverview(mailbox, local.human.context, { limit: PAGE_SIZE });
  for (const request of model.requests) {
    const expected = getExpectedProgress(model, request);
    const row = rows.find(({ id }) => id === request.id);
    assert.ok(row, `the overview has no row for #${request.id}`);
    const pending = row.parts.filter(({ state }) => isPending(state)).flatMap(({ chats }) => chats);
    assertProgress(
      "overview",
      { ...row, ...summarizeAssignees(pending, ({ stopped }) => stopped) },
      expected,
      OVERVIEW_FIELDS,
    );
    if (request.from === USER && expected.state === "needs_input") assert.equal(row.stage, "needs_you");
    else if (expected.stalled || expected.blocked_by.length > 0) assert.equal(row.stage, "stalled");
    const workers = new Set([...pending.map(({ name }) => name), ...row.run ? [row.run.agent] : []]);
    if (request.queueState) assert.ok(workers.size <= 1, `job #${request.id} has the workers ${[...workers]}`);
  }
}

function summarizeAssignees(assignees, isStopped) {
  return { owed_by: assignees.map(({ name }) => name), inactive: assignees.filter(isStopped).map(({ name }) => name) };
}
