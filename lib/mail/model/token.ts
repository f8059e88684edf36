export interface Token {
  readonly name: string;
  readonly createdAt: number;
  /** The groups that the owner has granted. */
  groups?: readonly string[];
  /** Whether the token has its own user, distinct from the mailbox's owner. */
  person?: boolean;
  /** The storage quota in bytes. Absent for the default quota. */
  storage?: number;
  /** The total size in bytes of the token's messages, starting at the id `countedFrom`. */
  storedBytes?: number;
  countedFrom?: number;
  /** An upper bound for the number of names that the token uses. */
  names?: number;
  sessions?: number;
  clientProcesses?: number;
  /** Whether the token's chat index includes the chats that were created before the token. */
  hasAllChats?: boolean;
}
