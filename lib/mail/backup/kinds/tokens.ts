import * as z from "zod";
import * as field from "../fields.ts";
import { MAX_GROUPS } from "../../../limits.ts";
import { isGrantExpired, type OAuthGrant } from "../../model/oauth_grant.ts";
import type { Token } from "../../model/token.ts";
import { keys } from "../../storage/keys.ts";
import { clearExpired, deleteEntriesByPrefix, type RecordKind } from "../kind.ts";

const line = z.strictObject({
  type: z.literal("token"),
  name: field.nameSchema,
  hash: field.hashSchema,
  created_at: field.timeSchema,
  groups: z.array(field.nameSchema).max(MAX_GROUPS).optional(),
  person: z.boolean().optional(),
  storage_bytes: field.countSchema.optional(),
  stored_bytes: field.countSchema.optional(),
  counted_from: field.idSchema.optional(),
});

/**
 * A token's OAuth grants are not exported. An import would restore revoked ones, and would treat a refresh token that was
 * issued after the export as a replay.
 */
export const tokenRecordKind: RecordKind<z.infer<typeof line>> = {
  line,

  async *export({ mailbox }) {
    // Use a single list call, so that a token that is replaced concurrently is not exported twice.
    for (const { id, value } of await mailbox.store.read((reader) => reader.list<Token>(keys.tokens))) {
      const { name, createdAt, groups, person: userId, storage, storedBytes, countedFrom } = value;
      const quota = { storage_bytes: storage, stored_bytes: storedBytes, counted_from: countedFrom };
      yield {
        type: "token",
        name,
        hash: String(id),
        created_at: field.formatIsoTime(createdAt),
        groups: groups?.slice(),
        person: userId,
        ...quota,
      };
    }
  },

  import:
    () =>
    ({ name, hash, created_at, groups, person: userId, storage_bytes, stored_bytes, counted_from }) =>
    async (tx) => {
      const known = await Promise.all([tx.get(keys.token(hash)), tx.get(keys.reservation(name))]);
      if (known.some(Boolean)) throw field.createBadExportError(`The token for "${name}" is there twice.`);
      const quota = { storage: storage_bytes, storedBytes: stored_bytes, countedFrom: counted_from };
      tx.set(
        keys.token(hash),
        { name, createdAt: Date.parse(created_at), groups, person: userId, ...quota } satisfies Token,
      );
      tx.set(keys.reservation(name), hash);
    },

  clear: (mailbox) =>
    deleteEntriesByPrefix<Token>(mailbox, keys.tokens, (tx, { name }) => tx.delete(keys.reservation(name))),

  async prune(mailbox, { confirmed }) {
    if (!confirmed) return;
    for (const { id } of await mailbox.store.read((reader) => reader.list(keys.tokens))) {
      const prefix = keys.oauthGrants(String(id));
      await clearExpired<OAuthGrant>(mailbox, prefix, (grant) => isGrantExpired(grant, mailbox.now()));
    }
  },
};
