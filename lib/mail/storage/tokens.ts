/** A token's record, and the index of its chats. */
import type { StoreReader, Transaction } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import { isInNamespace } from "../model/access.ts";
import type { Principal, TokenPrincipal } from "../model/call_context.ts";
import type { Chat } from "../model/chat.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import type { Token } from "../model/token.ts";
import { parseTokenUserId } from "../model/users.ts";
import { listAllChats } from "./chats.ts";
import { keys } from "./keys.ts";
import type { Mailbox } from "./mailbox.ts";

/** Returns the token's record. Throws if the token, or the caller's OAuth grant for it, has been revoked. */
export async function requireToken(reader: StoreReader, { hash, grantId }: TokenPrincipal): Promise<Token> {
  const [token, isGranted] = await Promise.all([
    reader.get<Token>(keys.token(hash)),
    grantId === undefined || reader.get(keys.oauthGrant(hash, grantId)),
  ]);
  if (!token) throw new AppError("unauthorized", "This token has been revoked. Ask the server's owner for a new one.");
  if (!isGranted) throw new AppError("unauthorized", "This client's OAuth grant has been revoked. Sign in again.");
  return token;
}

export async function updateToken(
  tx: Transaction,
  tokenPrincipal: TokenPrincipal,
  change: (token: Token) => void | Promise<void>,
): Promise<Token> {
  const token = await requireToken(tx, tokenPrincipal);
  await change(token);
  tx.set(keys.token(tokenPrincipal.hash), token);
  return token;
}

/** Returns the token whose namespace contains `name`, if any. */
export async function findReservingToken(reader: StoreReader, name: string): Promise<TokenPrincipal | undefined> {
  const roots = (parseTokenUserId(name) ?? name).split(".").map((_, last, parts) => parts.slice(0, last + 1).join("."));
  const hashes = await Promise.all(roots.map((root) => reader.get<string>(keys.reservation(root))));
  return roots.flatMap((name, i) => hashes[i] ? [{ kind: "token" as const, name, hash: hashes[i] }] : []).at(0);
}

/** Returns the chats in the namespace `root`, across all projects. The cost is linear in the total chat count. */
export async function listNamespaceChats(mailbox: Mailbox, root: string): Promise<Chat[]> {
  return (await listAllChats(mailbox)).filter(({ id }) => isInNamespace(getChatName(id), root));
}

export async function listIndexedTokenChats(reader: StoreReader, { hash }: TokenPrincipal): Promise<ChatId[]> {
  return (await reader.list<ChatId>(keys.tokenChats(hash))).map(({ value }) => value);
}

/**
 * Returns the ids of all chats of a token. The first call scans for the chats that the token has never held, and
 * indexes them.
 */
export async function listTokenChats(mailbox: Mailbox, tokenPrincipal: TokenPrincipal): Promise<ChatId[]> {
  const { store } = mailbox;
  if (!(await store.read((reader) => requireToken(reader, tokenPrincipal))).hasAllChats) {
    const chats = await listNamespaceChats(mailbox, tokenPrincipal.name);
    await Promise.all(
      chats.map(({ id }) => store.transact((tx) => tx.set(keys.tokenChat(tokenPrincipal.hash, id), id))),
    );
    await store.transact((tx) => updateToken(tx, tokenPrincipal, (token) => void (token.hasAllChats = true)));
  }
  return await store.read((reader) => listIndexedTokenChats(reader, tokenPrincipal));
}

/** Throws if `principal` is a token that has been revoked. */
export function requireValidPrincipal(reader: StoreReader, principal: Principal): Promise<unknown> | undefined {
  return principal.kind === "token" ? requireToken(reader, principal) : undefined;
}
