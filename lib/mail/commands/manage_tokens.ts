/** Creates, updates and revokes chat tokens. Only a token's hash is stored. */
import { scanPages } from "../../kv/pagination.ts";
import type { KeyRange, StoreKey, StoreReader } from "../../kv/types.ts";
import { AppError } from "../../util/app_error.ts";
import { hashSha256 } from "../../util/hash.ts";
import { isInNamespace, isVisibleToToken } from "../model/access.ts";
import type { TokenPrincipal } from "../model/call_context.ts";
import type { Chat } from "../model/chat.ts";
import { parseGroups } from "../model/groups.ts";
import type { Message } from "../model/message.ts";
import { isSameName, parseName } from "../model/names.ts";
import { isGrantExpired } from "../model/oauth_grant.ts";
import type { Token } from "../model/token.ts";
import { getTokenUserId, HUMAN, OWNER_ADDRESS } from "../model/users.ts";
import { releaseName } from "../services/identity/sessions.ts";
import { generateTokenSecret } from "../services/tokens/authentication.ts";
import { getStorageQuota, getTokenIdRange } from "../services/tokens/quotas.ts";
import { getChat, saveChat } from "../storage/chats.ts";
import { setGroups } from "../storage/groups.ts";
import { keys, topics } from "../storage/keys.ts";
import { type Mailbox, requireReady } from "../storage/mailbox.ts";
import { deleteOAuthGrant, listOAuthGrants } from "../storage/oauth_grants.ts";
import { listNamespaceChats, updateToken } from "../storage/tokens.ts";

/** The permissions that the owner grants a token. An absent field keeps its current value. */
export interface TokenPermissions {
  /** The groups that the token's chats may join even if they have other members. */
  readonly groups?: readonly string[];
  /** The token's storage quota in bytes. */
  readonly storage?: number;
}

export interface CreateTokenOptions extends TokenPermissions {
  /** Allows the token to read the existing mail of the names in its namespace. */
  readonly withMail?: boolean;
  /** Makes `human` resolve to the token's user. Immutable, so open sessions can cache it. */
  readonly person?: boolean;
}

export interface TokenView {
  readonly name: string;
  readonly created_at: string;
  readonly groups: readonly string[];
  readonly person: boolean;
  readonly stored_bytes: number;
  readonly storage_bytes: number;
  /** Absent if no OAuth client acts as the token. */
  readonly grants?: readonly GrantView[];
}

export interface GrantView {
  readonly client_name: string;
  readonly redirect_host: string;
  readonly created_at: string;
  readonly refreshed_at: string;
}

/** Creates a token for `requestedName`, and releases the names in its namespace from their current sessions. */
export async function createToken(
  mailbox: Mailbox,
  requestedName: string,
  { withMail, person: hasOwnUser, ...permissions }: CreateTokenOptions = {},
): Promise<{ name: string; token: string }> {
  const { store, now } = mailbox;
  const [name, secret] = [parseName(requestedName), generateTokenSecret()];
  if (isInNamespace(HUMAN, name)) {
    throw new AppError("name_reserved", '"human" is the user. Choose another name.');
  }
  if (hasOwnUser && getTokenUserId(name) === OWNER_ADDRESS) {
    throw new AppError("name_reserved", `"${OWNER_ADDRESS}" is the server's owner. Choose another name.`);
  }
  const principal = { kind: "token", name, hash: hashSha256(secret) } as const;
  await store.read((reader) => requireUnreserved(reader, name));
  // Scan the messages rather than the chats, because a forgotten chat's messages outlive it.
  const lastCheckedId = await store.getLastId();
  for await (const page of withMail ? [] : scanPages<Message>(store, keys.messages)) {
    requireNoMail(principal, page);
  }

  await store.transact(async (tx) => {
    await requireUnreserved(tx, name);
    if (!withMail) requireNoMail(principal, await tx.list<Message>(keys.messages, { after: lastCheckedId }));
    tx.set(
      keys.token(principal.hash),
      applyPermissions({ name, createdAt: now(), person: hasOwnUser || undefined }, permissions),
    );
    tx.set(keys.reservation(name), principal.hash);
  });
  await updateNamespaceChats(mailbox, name, { keepsGroup: () => true, releasesNames: true });
  return { name, token: secret };
}

async function requireUnreserved(reader: StoreReader, name: string): Promise<void> {
  const [tokens] = await Promise.all([reader.list<Token>(keys.tokens), requireReady(reader)]);
  const conflicting = tokens.find(({ value }) => isInNamespace(name, value.name) || isInNamespace(value.name, name));
  if (!conflicting) return;
  throw new AppError(
    "token_exists",
    `There is a token for "${conflicting.value.name}" and the names under it. Revoke it first.`,
  );
}

function requireNoMail(principal: TokenPrincipal, messages: readonly { readonly value: Message }[]): void {
  const visibleMessage = messages.find(({ value }) => isVisibleToToken(principal.name, value));
  if (!visibleMessage) return;
  throw new AppError(
    "name_has_mail",
    `No token was created: it could read the mail of "${principal.name}" and the names under it, such as #${visibleMessage.value.id}. ` +
      "Choose another name, or allow that with --with-mail.",
  );
}

function applyPermissions(token: Token, { groups, storage = token.storage }: TokenPermissions): Token {
  return Object.assign(token, { groups: groups ? parseGroups(groups) : token.groups, storage });
}

/** Applies `permissions` to the token. Its chats leave the groups that are no longer granted. */
export async function setTokenPermissions(
  mailbox: Mailbox,
  requestedName: string,
  permissions: TokenPermissions,
): Promise<TokenView> {
  const { token, before } = await mailbox.store.transact(async (tx) => {
    let before: readonly string[] = [];
    const token = await updateToken(tx, await requireTokenByName(tx, requestedName), (token) => {
      before = token.groups ?? [];
      applyPermissions(token, permissions);
    });
    return { token, before };
  });
  const includesGroup = (groups: readonly string[], group: string): boolean =>
    groups.some((candidate) => isSameName(candidate, group));
  await updateNamespaceChats(mailbox, token.name, {
    keepsGroup: (group) => !includesGroup(before, group) || includesGroup(token.groups ?? [], group),
  });
  return buildTokenView(token);
}

export async function listTokens({ store, now }: Mailbox): Promise<TokenView[]> {
  const views = await store.read(async (reader) =>
    await Promise.all((await reader.list<Token>(keys.tokens)).map(async ({ id, value }) => {
      const grants = await listGrantViews(reader, String(id), now());
      return { ...buildTokenView(value), ...grants.length > 0 && { grants } };
    }))
  );
  return views.sort((a, b) => a.name < b.name ? -1 : 1);
}

/** Lists the unexpired grants whose code has been exchanged, oldest first. */
async function listGrantViews(reader: StoreReader, tokenHash: string, now: number): Promise<GrantView[]> {
  const grants = (await listOAuthGrants(reader, tokenHash)).map(({ value }) => value);
  return grants.sort((a, b) => a.createdAt - b.createdAt).flatMap((grant) =>
    !grant.issued || isGrantExpired(grant, now) ? [] : {
      client_name: grant.clientName,
      redirect_host: new URL(grant.redirectUri).host,
      created_at: new Date(grant.createdAt).toISOString(),
      refreshed_at: new Date(grant.issued.at).toISOString(),
    }
  );
}

function buildTokenView(token: Token): TokenView {
  const { name, createdAt, groups = [], storedBytes = 0, person: hasOwnUser = false } = token;
  const created_at = new Date(createdAt).toISOString();
  return {
    name,
    created_at,
    groups,
    person: hasOwnUser,
    stored_bytes: storedBytes,
    storage_bytes: getStorageQuota(token),
  };
}

/**
 * Revokes a token on every server instance, deletes its OAuth grants, sessions and group memberships, and releases its names. Their
 * mail is kept.
 */
export async function revokeToken(mailbox: Mailbox, requestedName: string): Promise<{ name: string }> {
  const principal = await mailbox.store.transact(async (tx) => {
    const principal = await requireTokenByName(tx, requestedName);
    tx.delete(keys.token(principal.hash));
    tx.delete(keys.reservation(principal.name));
    for (const { id } of await listOAuthGrants(tx, principal.hash)) deleteOAuthGrant(tx, principal.hash, id);
    tx.publishTopic(topics.tokens);
    return principal;
  });
  await updateNamespaceChats(mailbox, principal.name, { keepsGroup: () => false, releasesNames: true });
  await deleteRange(mailbox, keys.tokenChats(principal.hash), {});
  await deleteRange(mailbox, keys.sessions, getTokenIdRange(principal));
  return { name: principal.name };
}

export async function requireTokenByName(reader: StoreReader, requestedName: string): Promise<TokenPrincipal> {
  const name = parseName(requestedName);
  const hash = await reader.get<string>(keys.reservation(name));
  if (!hash) throw new AppError("unknown_token", `There is no token for "${name}". "token list" shows them.`);
  return { kind: "token", name, hash };
}

async function updateNamespaceChats(
  mailbox: Mailbox,
  namespace: string,
  { keepsGroup, releasesNames }: { keepsGroup(group: string): boolean; releasesNames?: boolean },
): Promise<void> {
  const needsUpdate = ({ groups, session }: Chat): boolean =>
    (releasesNames && session !== undefined) || !groups.every(keepsGroup);
  await Promise.all(
    (await listNamespaceChats(mailbox, namespace)).filter(needsUpdate).map(({ id }) =>
      mailbox.store.transact(async (tx) => {
        const chat = await getChat(tx, id);
        if (!chat) return;
        setGroups(tx, chat, chat.groups.filter(keepsGroup));
        if (releasesNames) await releaseName(tx, chat);
        else saveChat(tx, chat);
      })
    ),
  );
}

async function deleteRange({ store }: Mailbox, prefix: StoreKey, range: KeyRange): Promise<void> {
  for await (const page of scanPages(store, prefix, range)) {
    await store.transact((tx) => page.forEach(({ id }) => tx.delete([...prefix, id])));
  }
}
