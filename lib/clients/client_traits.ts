import type { Environment } from "../util/environment.ts";
import { ClientTraits } from "./client_adapter.ts";
import { CLIENT_ADAPTERS } from "./client_adapters.ts";

export type { ClientTraits };

/**
 * Returns the traits of the client whose `clientInfo.name` is `clientName`. `env` alone cannot identify a client,
 * because a program started from one client inherits that client's variables.
 */
export function detectClientTraits(clientName: string, env: Environment): ClientTraits {
  return CLIENT_ADAPTERS.find(({ mcpName }) => mcpName.test(clientName))?.getTraits(env) ?? { isSharedServer: false };
}
