import { existsSync } from "node:fs";
import type { Environment } from "../../util/environment.ts";
import type { MailboxClient } from "../../operations/mailbox_client.ts";
import type { PauseStore } from "../pause_store.ts";
import type { TurnConfig } from "../turn.ts";

/** What an editing run needs from its supervisor. */
export interface EditingConfig extends TurnConfig {
  readonly mailboxClient: MailboxClient;
  /** The path of agents.json. */
  readonly definitionsFile: string;
  readonly stateDirectory: string;
  readonly pauses: PauseStore;
  /** The variables of the supervisor. */
  readonly env: Environment;
}

/** Returns the directory of the recovery records. */
export function getRecordDirectory(stateDirectory: string): string {
  return `${stateDirectory}/agents/editing`;
}

/** Whether any editing run has been started with `stateDirectory`. */
export function hasEditingState(stateDirectory: string): boolean {
  return existsSync(getRecordDirectory(stateDirectory));
}
