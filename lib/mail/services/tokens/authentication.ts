/** Generates and authenticates chat tokens, and checks the names that a token reserves. */
import type { StoreReader } from "../../../kv/types.ts";
import { isInNamespace } from "../../model/access.ts";
import type { CallContext, TokenPrincipal } from "../../model/call_context.ts";
import type { Token } from "../../model/token.ts";
import { keys } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { findReservingToken } from "../../storage/tokens.ts";

export function generateTokenSecret(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return `mcpm_${bytes.toBase64({ alphabet: "base64url", omitPadding: true })}`;
}

export async function findTokenPrincipal({ store }: Mailbox, hash: string): Promise<TokenPrincipal | undefined> {
  const token = await store.read((reader) => reader.get<Token>(keys.token(hash)));
  return token && { kind: "token", name: token.name, hash, hasOwnUser: token.person };
}

/** A token may register the names in its namespace, and any other principal the names that no token reserves. */
export async function canRegisterName(reader: StoreReader, { principal }: CallContext, name: string): Promise<boolean> {
  return principal.kind === "token" ? isInNamespace(name, principal.name) : !await findReservingToken(reader, name);
}
