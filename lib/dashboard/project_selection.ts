/** The project that the user has selected. A cookie keeps the selection, so that no link has to carry it. */
import type { Context } from "hono";
import { EVERY_PROJECT } from "../mail/model/addresses.ts";
import { isSameName, isSameProject } from "../mail/model/names.ts";
import type { RosterChat } from "../mail/views/roster.ts";
import type { MailboxClient } from "../operations/mailbox_client.ts";
import { getProjectCookie, setProjectCookie } from "./cookie.ts";

/** Returns the projects that have chats. Those with running chats come first. */
export function listProjects(chats: readonly RosterChat[]): string[] {
  return [...new Set(chats.flatMap(({ project }) => project || []))];
}

/** Returns the project in the `project` query parameter, or else the stored one if it is among `projects`. */
export function resolveSelectedProject(c: Context, projects: readonly string[]): string | undefined {
  const findProject = (name: string): string | undefined => projects.find((project) => isSameName(project, name));
  const requested = c.req.query("project");
  if (!requested) return findProject(getProjectCookie(c) ?? "");
  const project = findProject(requested);
  // A refresh repeats its own tab's project, and must not overwrite a selection made in another tab.
  const isNavigation = c.req.header("accept")?.includes("text/html");
  if (isNavigation && (project || requested === EVERY_PROJECT)) setProjectCookie(c, project ?? EVERY_PROJECT);
  return requested === EVERY_PROJECT ? undefined : project ?? requested;
}

/** Returns a client that reads and sends in `project`, or in all projects if it is undefined. */
export function withProject(mailboxClient: MailboxClient, project: string | undefined): MailboxClient {
  return mailboxClient.withCaller({ ...mailboxClient.context, workspace: { project } });
}

/** Keeps the chats of `project`, the agents that serve every project, and the chat named `openedName`. */
export function filterChatsByProject(
  chats: readonly RosterChat[],
  project: string | undefined,
  openedName: string = "",
): readonly RosterChat[] {
  if (project === undefined) return chats;
  return chats.filter((chat) =>
    isSameProject(chat.project, project) || chat.agent?.everywhere || isSameName(chat.name, openedName)
  );
}
