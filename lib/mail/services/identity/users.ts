/** Resolves `human`: the mailbox's owner or, for the chats of a token created with `--person`, that token's user. */
import type { StoreReader } from "../../../kv/types.ts";
import type { CallContext } from "../../model/call_context.ts";
import { type ChatId, getChatName } from "../../model/ids.ts";
import type { Envelope, UserAnswer } from "../../model/message.ts";
import { isSameName } from "../../model/names.ts";
import { getTokenUserId, HUMAN, isUserId, OWNER_ADDRESS, parseTokenUserId } from "../../model/users.ts";
import { findReservingToken, requireToken } from "../../storage/tokens.ts";

/** Resolves `address` to a user id, if it names a user. `human` resolves to `ownUserId`. */
export async function findUserId(reader: StoreReader, ownUserId: ChatId, address: string): Promise<ChatId | undefined> {
  if (isSameName(address, HUMAN)) return ownUserId;
  if (isSameName(address, OWNER_ADDRESS)) return HUMAN;
  const tokenName = parseTokenUserId(address);
  const userId = tokenName === undefined ? HUMAN : await getNamespaceUserId(reader, tokenName);
  return isSameName(userId, address) ? userId : undefined;
}

/** Returns the user id that `human` resolves to for chats named `name`. */
export async function getNamespaceUserId(reader: StoreReader, name: string): Promise<ChatId> {
  const principal = await findReservingToken(reader, name);
  return principal && (await requireToken(reader, principal)).person ? getTokenUserId(principal.name) : HUMAN;
}

/**
 * Returns the question and its sender if the reply is a user's interactive answer to one of that user's chats.
 * `answered` lists the reply's ancestors, nearest first.
 */
export async function findUserAnswer(
  reader: StoreReader,
  { session }: CallContext,
  actorId: ChatId,
  answered: readonly (Envelope | undefined)[],
): Promise<UserAnswer | undefined> {
  if (session.user !== "interactive" || !isUserId(actorId)) return undefined;
  const question = answered.find((message) => message && !isUserId(message.from) && message.to.includes(actorId));
  if (!question || await getNamespaceUserId(reader, getChatName(question.from)) !== actorId) return undefined;
  return { question: question.id, asker: question.from };
}
