import assert from "node:assert/strict";
import { DEFAULT_PAGE_SIZE } from "../../lib/limits.ts";

const getLabel = (text) => text.slice(0, text.indexOf("|"));

/** The results that every chat received during a soak, for comparison with the final mailbox. */
export function createHistory() {
  const drafts = new Map();
  const readers = new Map();
  const counts = { acknowledged: 0, unacknowledged: 0, read: 0, interruptedReads: 0 };

  function getReader(name) {
    if (!readers.has(name)) readers.set(name, { ids: [], interruptions: 0 });
    return readers.get(name);
  }

  /** `received` has, for each name, all the messages that the mailbox lists for it. `otherIds` are those of mail to others. */
  function check(received, otherIds = []) {
    const stored = new Map();
    for (const [name, messages] of received) {
      for (const { id, from, text, text_chars, files = [] } of messages) {
        const label = getLabel(text);
        const draft = drafts.get(label);
        assert.ok(draft, `message ${id} was never sent`);
        assert.ok(!draft.denied, `message ${id} was reported as not stored`);
        assert.deepEqual([from, text_chars ?? text.length], [draft.from, draft.length], `message ${id} is altered`);
        assert.deepEqual(files.map(({ name }) => name), draft.files, `message ${id} has other files`);
        assert.equal(stored.get(label)?.id ?? id, id, `${label} is stored twice`);
        stored.set(label, { id, to: [...stored.get(label)?.to ?? [], name] });
      }
      checkReads(name, messages.map(({ id }) => id), getReader(name));
    }

    const ids = [...stored.values().map(({ id }) => id), ...otherIds].sort((a, b) => a - b);
    assert.equal(ids.find((id, index) => id !== index + 1), undefined, "the ids have a gap");
    const latest = new Map();
    for (const [label, { from, to, id }] of drafts) {
      const found = stored.get(label);
      if (found) assert.deepEqual(found.to.sort(), to.toSorted(), `${label} did not reach exactly its recipients`);
      if (id === undefined) continue;
      assert.equal(found?.id, id, `${label} was acknowledged and is lost`);
      assert.ok(id > (latest.get(from) ?? 0), `${label} is out of order`);
      latest.set(from, id);
    }
    return stored.size;
  }

  return {
    counts,
    check,
    /** A text starts with a unique label and a `|`. */
    sent(from, { to, text, files = [] }, { result, error }) {
      const denied = /nothing was stored/i.test(error?.message);
      drafts.set(getLabel(text), { from, to, files, length: text.length, id: result?.id, denied });
      counts[result ? "acknowledged" : "unacknowledged"]++;
    },
    /** With no result, the read was interrupted, and its response may have been lost. */
    read(name, result) {
      const reader = getReader(name);
      if (result) reader.ids.push(...result.messages.map(({ id }) => id));
      else reader.interruptions++;
      counts.read += result?.messages.length ?? 0;
      counts.interruptedReads += result ? 0 : 1;
    },
  };
}

/**
 * A chat reads its mail once and in order. Each interrupted read may cost it one page: that is lost with the answer,
 * or is given back after the next read has passed it.
 */
function checkReads(name, delivered, { ids, interruptions }) {
  const positions = new Map(delivered.map((id, index) => [id, index]));
  let next = 0;
  let passedPages = 0;
  for (const id of ids) {
    const position = positions.get(id);
    assert.ok(positions.delete(id), `${name} read ${id} twice, or though it is not its own`);
    if (position < next) continue;
    passedPages += Math.ceil((position - next) / DEFAULT_PAGE_SIZE);
    next = position + 1;
  }
  passedPages += Math.ceil((delivered.length - next) / DEFAULT_PAGE_SIZE);
  assert.ok(passedPages <= interruptions, `${name} missed ${passedPages} pages in ${interruptions} interrupted reads`);
}
