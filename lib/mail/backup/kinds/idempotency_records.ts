import * as z from "zod";
import * as field from "../fields.ts";
import { scanPages } from "../../../kv/pagination.ts";
import { IDEMPOTENCY_KEY_TTL_MS } from "../../../limits.ts";
import type { IdempotencyRecord } from "../../storage/idempotency.ts";
import { keys } from "../../storage/keys.ts";
import { clearExpired, deleteEntriesByPrefix, type RecordKind } from "../kind.ts";

const line = z.strictObject({
  type: z.literal("send_key"),
  hash: field.hashSchema,
  id: field.idSchema,
  fingerprint: field.hashSchema,
  used_at: field.timeSchema,
});

export const idempotencyRecordKind: RecordKind<z.infer<typeof line>> = {
  line,

  async *export({ mailbox, lastId }) {
    for await (const page of scanPages<IdempotencyRecord>(mailbox.store, keys.idempotencyRecords)) {
      for (const { id: hash, value: { id, fingerprint, at } } of page.filter(({ value }) => value.id <= lastId)) {
        yield { type: "send_key", hash: String(hash), id, fingerprint, used_at: field.formatIsoTime(at) };
      }
    }
  },

  import: () => ({ hash, id, fingerprint, used_at }) => (tx) =>
    tx.set(keys.idempotencyRecord(hash), { id, fingerprint, at: Date.parse(used_at) } satisfies IdempotencyRecord),

  clear: (mailbox) => deleteEntriesByPrefix(mailbox, keys.idempotencyRecords),

  async prune(mailbox, { confirmed }) {
    if (confirmed) {
      await clearExpired<IdempotencyRecord>(
        mailbox,
        keys.idempotencyRecords,
        ({ at }) => mailbox.now() - at >= IDEMPOTENCY_KEY_TTL_MS,
      );
    }
  },
};
