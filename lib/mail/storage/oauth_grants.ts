import type { StoreEntry, StoreReader, Transaction } from "../../kv/types.ts";
import type { OAuthGrant } from "../model/oauth_grant.ts";
import { keys, topics } from "./keys.ts";

/** Lists the grants of a chat token, including expired ones. There are at most `OAUTH_LIMITS.grantsPerToken`. */
export function listOAuthGrants(reader: StoreReader, tokenHash: string): Promise<StoreEntry<OAuthGrant>[]> {
  return reader.list<OAuthGrant>(keys.oauthGrants(tokenHash));
}

/** Deletes a grant, and makes every server instance revalidate its cached credentials and open streams. */
export function deleteOAuthGrant(tx: Transaction, tokenHash: string, grantId: string | number): void {
  tx.delete(keys.oauthGrant(tokenHash, String(grantId)));
  tx.publishTopic(topics.tokens);
}
