import type { StoreKey, StoreReader, Transaction } from "../../kv/types.ts";
import { IDEMPOTENCY_KEY_TTL_MS } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { hashSha256 } from "../../util/hash.ts";
import type { Address } from "../model/addresses.ts";
import type { Draft } from "../model/draft.ts";
import type { ChatId } from "../model/ids.ts";
import { getChat } from "./chats.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";

export interface IdempotencyRecord {
  readonly id: number;
  readonly fingerprint: string;
  readonly at: number;
}

export interface IdempotencyCheck {
  /**
   * Returns the id of the message stored with this key, if any. Throws `key_reused` if that message had different
   * content.
   */
  findMessageId(reader: StoreReader, actorId: ChatId): Promise<number | undefined>;
  saveMessageId(tx: Transaction, actorId: ChatId, id: number): void;
}

export function createIdempotencyCheck(
  { now }: Mailbox,
  draft: Draft,
  addresses: Address[] | undefined,
): IdempotencyCheck | undefined {
  if (draft.key === undefined) return undefined;
  const fingerprint = hashDraft(draft, addresses);
  const getRecordKey = (actorId: ChatId): StoreKey =>
    keys.idempotencyRecord(hashSha256(JSON.stringify([actorId, draft.key])));
  const getRecord = (reader: StoreReader, actorId: ChatId): Promise<IdempotencyRecord | undefined> =>
    reader.get(getRecordKey(actorId));
  return {
    async findMessageId(reader, actorId) {
      const [ownRecord, chat] = await Promise.all([getRecord(reader, actorId), getChat(reader, actorId)]);
      // The first attempt may have been sent under an automatic name that has since been replaced.
      const record = ownRecord ?? (chat?.formerId && await getRecord(reader, chat.formerId));
      if (!record || now() - record.at >= IDEMPOTENCY_KEY_TTL_MS) return undefined;
      if (record.fingerprint === fingerprint) return record.id;
      throw new AppError(
        "key_reused",
        `Nothing was sent: that key belongs to #${record.id}, which has different content. Use a new key.`,
      );
    },
    saveMessageId: (tx, actorId, id) =>
      tx.set(getRecordKey(actorId), { id, fingerprint, at: now() } satisfies IdempotencyRecord),
  };
}

function hashDraft(
  { text, data, files = [], replyTo, request, needs = [], status }: Draft,
  addresses: Address[] | undefined,
): string {
  const to = addresses?.map((address) => JSON.stringify(address).toLowerCase()).sort();
  const attached = files.map(({ name, bytes }) => [name, hashSha256(bytes)]);
  return hashSha256(
    JSON.stringify([text, to, data && hashSha256(data.text), replyTo, request === true, status, ...attached, ...needs]),
  );
}
