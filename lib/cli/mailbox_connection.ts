/** Connects commands to a local or remote mailbox. */
import {
  type CallContext,
  type CallSession,
  type CallWorkspace,
  createCallContext,
  OWNER,
} from "../mail/model/call_context.ts";
import { isSameName, parseFullName, parseProject } from "../mail/model/names.ts";
import { HUMAN } from "../mail/model/users.ts";
import type { OpenMailboxOptions } from "../mail/open_mailbox.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { createNotifier } from "../notify/notifier.ts";
import { createLocalMailboxClient, type MailboxClient } from "../operations/mailbox_client.ts";
import { operations } from "../operations/operations.ts";
import { delay } from "../util/async.ts";
import type { Environment } from "../util/environment.ts";
import { resolveWorkspace } from "../util/git_repository.ts";
import { createProcessLiveness } from "../util/process_liveness.ts";
import { enableAgentAutostart } from "./agents/autostart.ts";
import { type CommandInvocation, createUsageError, rejectOptions } from "./command.ts";
import { hasTerminal, isInteractiveUser } from "./interactive_user.ts";
import {
  assertPersistentMailbox,
  MAILBOX_HELP,
  MAILBOX_OPTIONS,
  type MailboxLocation,
  requireStateDirectory,
  resolveExistingMailbox,
  resolveMailboxLocation,
} from "./mailbox_location.ts";
import { openMailboxWithProgress } from "./open_mailbox.ts";
import { createShutdownSignal } from "./shutdown_signal.ts";
import { createLocalNotifier } from "./user_notifications.ts";

export const MAIL_OPTIONS = { ...MAILBOX_OPTIONS, json: { type: "boolean" } } as const;
export const MAIL_HELP = `  --json            Print the result as JSON\n${MAILBOX_HELP}`;
export const PROJECT_OPTIONS = { project: { type: "string" } } as const;
export const PROJECT_FILTER_HELP = "  --project NAME    Only this project (MCPMESSAGE_PROJECT)";
export const IDENTITY_OPTIONS = {
  ...PROJECT_OPTIONS,
  as: { type: "string" },
  groups: { type: "string" },
  takeover: { type: "boolean" },
} as const;
export const IDENTITY_HELP =
  `  --as NAME         Act as this chat. In a terminal the default is "human"; a script must say
  --project NAME    Act in this project, instead of this directory's repository (MCPMESSAGE_PROJECT)
  --groups A,B      Make these the groups of that name
  --takeover        Take that name even from a live chat or from another directory`;

/** Opens the mailbox directly, for commands that cannot run through a server. */
export function openLocalMailbox(invocation: CommandInvocation, options?: OpenMailboxOptions): Promise<Mailbox> {
  const location = options?.forImport ? resolveMailboxLocation(invocation) : resolveExistingMailbox(invocation);
  assertPersistentMailbox(location);
  if ("db" in location) return openMailboxWithProgress(location.db, options);
  throw createUsageError("This command works on the mailbox itself: run it on the server, or give --db.");
}

/** The parts of a context that differ from the owner's `process` session in the current directory. */
type ContextOptions = Partial<Omit<CallContext, "session">> & { readonly session?: Partial<CallSession> };

export async function createMailboxClient(
  location: MailboxLocation,
  env: Environment,
  { principal = OWNER, session, workspace, client }: ContextOptions,
  { startsAgents = true } = {},
): Promise<MailboxClient> {
  if (session?.kind === "command") assertPersistentMailbox(location);
  const context = createCallContext(principal, session, { ...resolveWorkspace(Deno.cwd(), env), ...workspace }, client);
  if ("db" in location) {
    const mailbox = Object.assign(await openMailboxWithProgress(location.db), { notifier: createLocalNotifier(env) });
    if (startsAgents) await enableAgentAutostart(mailbox, location.db, env);
    return createLocalMailboxClient(mailbox, {
      ...context,
      session: { ...context.session, hasProcessLock: mailbox.store.liveness !== undefined },
    });
  }
  const [
    { ServerConnection },
    { createRemoteMailboxClient },
    { enableLocalNotifications },
    { hashSha256 },
  ] = await Promise.all([
    import("../operations/remote/server_connection.ts"),
    import("../operations/remote/remote_mailbox_client.ts"),
    import("../operations/remote/local_notifications.ts"),
    import("../util/hash.ts"),
  ]);
  // Only the token that opened a session can close it, so each server and token pair has its own directory.
  const liveness = createProcessLiveness(
    `${requireStateDirectory(env)}/remote/${hashSha256(`${location.remote} ${location.token}`).slice(0, 16)}`,
  );
  const mailboxClient = createRemoteMailboxClient(
    new ServerConnection(location.remote, location.token),
    context,
    liveness,
  );
  return enableLocalNotifications(mailboxClient, createNotifier(requireStateDirectory(env), env));
}

export function parseProjectOption({ values, env }: CommandInvocation): Pick<CallWorkspace, "project"> {
  const input = values.project ?? (env.MCPMESSAGE_PROJECT || undefined);
  return input === undefined ? {} : { project: parseProject(input) };
}

/** Connects without registering a chat name. */
export function connectAnonymously(
  invocation: CommandInvocation,
  location: MailboxLocation = resolveExistingMailbox(invocation),
): Promise<MailboxClient> {
  return createMailboxClient(location, invocation.env, {
    workspace: parseProjectOption(invocation),
    session: { kind: "command" },
  });
}

/** Runs `work` as the user, or as the chat that `--as` names. The signal passed to `work` aborts on Ctrl-C. */
export async function runWithIdentity<T>(
  invocation: CommandInvocation,
  work: (mailboxClient: MailboxClient, signal: AbortSignal) => Promise<T>,
  resolveLocation: (invocation: CommandInvocation) => MailboxLocation = resolveExistingMailbox,
): Promise<T> {
  const name = invocation.values.as ?? (hasTerminal() ? HUMAN : undefined);
  if (name === undefined) throw createUsageError("Outside a terminal, say who this is with --as NAME.");
  const isUser = isSameName(parseFullName(name).name, HUMAN);
  if (isUser) rejectOptions(invocation, ["takeover", "groups"], "for the user. Name a chat with --as");
  const mailboxClient = await createMailboxClient(resolveLocation(invocation), invocation.env, {
    workspace: parseProjectOption(invocation),
    session: {
      kind: "command",
      user: !isUser ? undefined : isInteractiveUser(invocation.env) ? "interactive" : "script",
    },
  });
  try {
    if (!isUser) {
      await mailboxClient.call(operations.register, {
        name,
        groups: invocation.values.groups?.split(",").filter(Boolean),
        takeover: invocation.switches.has("takeover"),
      });
    }
    return await work(mailboxClient, createShutdownSignal());
  } finally {
    await Promise.race([mailboxClient.close().catch(() => {}), delay(1_000)]);
  }
}
