import type { Group } from "./groups.ts";
import type { ChatId } from "./ids.ts";

/**
 * Formats addresses relative to one caller, for routing and error messages. Implemented by
 * `views/address_formatter.ts`.
 */
export interface AddressResolver {
  /** The user id to which the address `human` resolves for the caller. */
  readonly userId: ChatId;
  /** Returns the project in which the caller's bare names are resolved. */
  getViewerProject(): Promise<string | undefined>;
  formatAddress(id: ChatId): Promise<string>;
  formatAddresses(ids: readonly ChatId[]): Promise<string[]>;
  formatGroupAddress(group: Group): Promise<string>;
}
