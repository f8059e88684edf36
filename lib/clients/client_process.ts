import { type Environment, getHomeDirectory, getStateDirectory } from "../util/environment.ts";
import { readOrCreateFile } from "../util/private_file.ts";

/** Combines `localId` with the machine id, because socket paths and pids are not unique in a remote mailbox. */
export function formatClientProcessId(localId: string | number, env: Environment): string {
  return `${getMachineId(env) ?? Deno.hostname()} ${localId}`;
}

/**
 * Returns an id that is stable across host name changes, which macOS makes on a network change. Requires a writable
 * home directory.
 */
function getMachineId(env: Environment): string | undefined {
  const home = getHomeDirectory(env);
  try {
    return home && readOrCreateFile(`${getStateDirectory(home)}/machine`, () => crypto.randomUUID());
  } catch {
    return undefined;
  }
}
