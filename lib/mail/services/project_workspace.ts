/** Finds a project's directory. A project stores none, so the candidates are the directories of its chats. */
import { basename } from "node:path";
import type { StoreReader } from "../../kv/types.ts";
import { MAX_PAGE_SIZE } from "../../limits.ts";
import { findRealPath, findRepository } from "../../util/git_repository.ts";
import type { SenderWorkspace } from "../model/agent.ts";
import type { Chat } from "../model/chat.ts";
import { getChatName } from "../model/ids.ts";
import { isSameName } from "../model/names.ts";
import { chatCodec } from "../storage/chats.ts";
import { keys } from "../storage/keys.ts";
import { getCallerProject, getProject } from "../storage/projects.ts";
import { findReservingToken } from "../storage/tokens.ts";

/**
 * Returns the workspace in which an agent works for `project`. A chat reports its own directory, so each candidate is
 * verified: by its repository on this machine, by the chat's local process, or, unless `isAgentLocal`, by the
 * supervisor, which compares the project's fingerprint on its own machine.
 */
export async function findProjectWorkspace(
  reader: StoreReader,
  project: string,
  { isAgentLocal }: { readonly isAgentLocal: boolean },
): Promise<SenderWorkspace | undefined> {
  const chats = await listOwnerChats(reader, project);
  const home = process.getBuiltinModule("node:os").homedir();
  const repositories = [...new Set(chats.map(({ cwd }) => cwd!))].flatMap((cwd) => findRepository(cwd, home) ?? []);
  // The main worktree has the repository's name.
  const { main = [], linked = [] } = Object.groupBy(
    repositories,
    ({ root, name }) => basename(root) === name ? "main" : "linked",
  );
  for (const repository of [...main, ...linked]) {
    if (isSameName(await getCallerProject(reader, { repository }) ?? "", project)) {
      return { project, cwd: repository.root, fingerprint: repository.fingerprints[0] };
    }
  }
  const localChat = chats.find(({ session, cwd }) => session?.hasProcessLock && findRealPath(cwd!));
  if (localChat) return { project, cwd: localChat.cwd, isLocal: true };
  const fingerprint = (await getProject(reader, project))?.fingerprints.at(0);
  return !isAgentLocal && fingerprint && chats.length > 0 ? { project, cwd: chats[0].cwd, fingerprint } : undefined;
}

/** Returns the chats of `project` that have a directory and belong to no token, most recently active first. */
async function listOwnerChats(reader: StoreReader, project: string): Promise<Chat[]> {
  const entries = await chatCodec.list(reader, keys.chats, { ...keys.chatsRange(project), limit: MAX_PAGE_SIZE });
  const chats = entries.map(({ value }) => value).filter(({ cwd }) => cwd);
  const tokens = await Promise.all(chats.map(({ id }) => findReservingToken(reader, getChatName(id))));
  return chats.filter((_, index) => !tokens[index]).sort((a, b) => b.calledAt - a.calledAt);
}
