import type { StoreReader, Transaction } from "../../../kv/types.ts";
import { MAX_DESCRIPTION_CHARS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import { type CallContext, isCommandSession } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import { parseGroups } from "../../model/groups.ts";
import { getChatName } from "../../model/ids.ts";
import { type FullName, isSameName, isSameProject } from "../../model/names.ts";
import { HUMAN } from "../../model/users.ts";
import { declareEdits, parseEditGlobs } from "../../services/edits/declare_edits.ts";
import { bindChat, type BindOptions } from "../../services/identity/bind_chat.ts";
import { createChat } from "../../services/identity/create_chat.ts";
import { loadAutomaticChat } from "../../services/identity/free_name.ts";
import { buildHandoverView, type HandoverView, takeHandover } from "../../services/identity/handover.ts";
import { canResumeChat, requireNameAllowed, requireNameAvailable } from "../../services/identity/name_availability.ts";
import { parseOwnName, resolveOwnName } from "../../services/identity/own_name.ts";
import { beginRename, findAutomaticChat, finishRename } from "../../services/identity/rename.ts";
import { getValidSession, listCallerChatIds, sweepDeadSessions } from "../../services/identity/sessions.ts";
import { isSessionAlive } from "../../services/liveness/session_liveness.ts";
import { requireGroupAccess } from "../../services/tokens/groups.ts";
import { canShareChat } from "../../services/tokens/sessions.ts";
import { findChat } from "../../storage/chat_names.ts";
import { getCounters } from "../../storage/counters.ts";
import { setGroups } from "../../storage/groups.ts";
import { assignLegacyProject, findLegacyChat } from "../../storage/legacy_chats.ts";
import { type Mailbox, requireReady } from "../../storage/mailbox.ts";
import { ensureProject, getCallerProject, getProject } from "../../storage/projects.ts";
import { countReadyJobs } from "../../storage/queues.ts";
import { getSession } from "../../storage/sessions.ts";
import { AddressFormatter } from "../../views/address_formatter.ts";
import { type DeclareEditsResult, readDeclaredEdits } from "../../views/edit_summary.ts";

export interface RegisterOptions extends Pick<BindOptions, "branch" | "sole"> {
  readonly name: string;
  /** Default: see `resolveOwnName`. */
  readonly project?: string;
  /** `description`, `groups` and `editing` keep their stored values when absent. */
  readonly description?: string;
  readonly groups?: readonly string[];
  /** Paths and globs, relative to the caller's working directory. */
  readonly editing?: readonly string[];
  readonly takeover?: boolean;
  /** The automatic name to replace. Default: the caller's default chat, if its name is automatic. */
  readonly chat?: string;
}

export interface RegisterResult extends DeclareEditsResult {
  readonly name: string;
  readonly project?: string;
  readonly unread: number;
  readonly owed: number;
  /** Number of jobs that the chat can claim, capped at one page. Absent if there are none. */
  readonly jobs?: number;
  readonly groups: readonly string[];
  /** After unregistering: the name that the caller now acts as by default. */
  readonly default?: string;
  /** Set if calls must pass `chat` to act as this name. `chat` holds the value to pass. */
  readonly shared?: boolean;
  readonly chat?: string;
  /** Returned once, to the next session that acquires a released name. */
  readonly handover?: HandoverView;
  /** The requested name, if another chat holds it and `name` is a numbered variant. */
  readonly requested?: string;
  /** The automatic name that `name` replaced. */
  readonly replaced?: string;
  readonly left?: boolean;
}

/**
 * Binds the name in `options`, with its pending mail, to the caller's session. `callId` identifies a retryable call.
 */
export async function registerChat(
  mailbox: Mailbox,
  context: CallContext,
  options: RegisterOptions,
  callId?: string,
): Promise<RegisterResult> {
  const parsedName = parseOwnName(options);
  const { name } = parsedName;
  if (isSameName(name, HUMAN)) {
    throw new AppError("name_reserved", '"human" is the user. Choose another name.');
  }
  if (options.description && options.description.length > MAX_DESCRIPTION_CHARS) {
    throw new AppError(
      "too_large",
      `"description" has ${options.description.length} characters; the maximum is ${MAX_DESCRIPTION_CHARS}. Shorten it.`,
    );
  }
  const groups = options.groups && parseGroups(options.groups);
  const editing = options.editing && parseEditGlobs(options.editing, context.workspace);
  // Not awaited, because a call pipelined after this one would otherwise reach the writer first.
  sweepDeadSessions(mailbox).catch(() => {});

  const { chat, handover, isDefault, replacedId, result } = await mailbox.store.transact(async (tx) => {
    const [session] = await Promise.all([
      getValidSession(tx, context),
      requireReady(tx),
      requireNameAllowed(tx, context, name),
    ]);
    if (parsedName.project && options.project === undefined) await requireKnownProjectPrefix(tx, context, parsedName);
    const automaticChat = await findAutomaticChat(tx, mailbox, context, session, options.chat);
    const chat = await loadRequestedChat(tx, mailbox, context, parsedName, options, callId);
    const replaced = automaticChat?.id === chat.id ? undefined : automaticChat;
    if (replaced) await beginRename(tx, mailbox, replaced, chat);

    const handover = takeHandover(chat, context, callId);
    chat.description = options.description ?? chat.description;
    if (groups && context.principal.kind === "token") await requireGroupAccess(tx, context.principal, chat, groups);
    if (groups) setGroups(tx, chat, groups);
    const isDefault = await bindChat(tx, mailbox, context, chat, options);
    if (editing) await declareEdits(tx, mailbox, context, chat, editing);
    const result = chat.isMovingMail ? undefined : await buildRegisterResult(tx, context, chat, isDefault);
    return { chat, handover, isDefault, replacedId: replaced?.id, result };
  });
  const { id, project, formerId, isMovingMail } = chat;
  if (formerId && isMovingMail) await finishRename(mailbox, { source: formerId, target: id });
  return {
    ...result ?? await mailbox.store.read((reader) => buildRegisterResult(reader, context, chat, isDefault)),
    ...!isSameName(getChatName(id), name) && { requested: name },
    ...replacedId && { replaced: getChatName(replacedId) },
    ...editing && await readDeclaredEdits(mailbox, context, id, project),
    ...handover && { handover: await buildHandoverView(mailbox, id, handover) },
  };
}

/**
 * Returns the chat named `requested`, which is created if needed. If another running chat holds the name, a caller that
 * joins a group gets a numbered variant, because several workers are often started with the same prompt.
 */
async function loadRequestedChat(
  tx: Transaction,
  mailbox: Mailbox,
  context: CallContext,
  requested: FullName,
  { groups, takeover, sole }: RegisterOptions,
  callId: string | undefined,
): Promise<Chat> {
  const fullName = await resolveOwnName(tx, context, requested);
  const chat = await findChat(tx, fullName) ?? await findLegacyChat(tx, context, fullName.name);
  const isOwn = chat?.session?.id === context.session.id;
  if (chat && groups?.length && !takeover && await isHeldByOtherCaller(tx, mailbox, context, chat)) {
    // A repeated registration gets the same variant. On a shared connection, only a retry is known to be a repeat.
    const callerId = context.client.isShared ? callId : `${context.session.id} ${context.client.subagentId ?? ""}`;
    return await loadAutomaticChat(tx, mailbox, context, fullName, callerId);
  }
  if (chat && !isOwn && !takeover) await requireNameAvailable(tx, mailbox, context, chat, sole);
  if (!chat) return await createChat(tx, context.workspace, fullName);
  if (chat.project && !chat.hasProvisionalProject) await ensureProject(tx, chat.project, context.workspace.repository);
  await assignLegacyProject(tx, context, chat, fullName.project);
  return { ...chat, automatic: isCommandSession(context) ? chat.automatic : undefined };
}

/** Whether `chat` is known to belong to another running chat or sub-agent. Always false for a CLI command. */
async function isHeldByOtherCaller(
  reader: StoreReader,
  mailbox: Mailbox,
  context: CallContext,
  chat: Chat,
): Promise<boolean> {
  if (isCommandSession(context) || !isSessionAlive(mailbox, chat.session)) return false;
  if (chat.session.id !== context.session.id) {
    return !canShareChat(mailbox, context, chat) && !await canResumeChat(reader, mailbox, context, chat);
  }
  return context.client.subagentId !== undefined &&
    !listCallerChatIds(context, await getSession(reader, context.session.id)).includes(chat.id);
}

async function buildRegisterResult(
  reader: StoreReader,
  context: CallContext,
  chat: Chat,
  isDefault: boolean,
): Promise<RegisterResult> {
  const [{ unread, owed }, jobs] = await Promise.all([getCounters(reader, chat.id), countReadyJobs(reader, chat)]);
  return {
    name: getChatName(chat.id),
    project: chat.project,
    unread,
    owed,
    jobs,
    groups: chat.groups,
    ...!isDefault &&
      { shared: true, chat: await new AddressFormatter(reader, context, chat.id).formatOwnName(chat.id) },
  };
}

/**
 * Throws for an unknown project prefix, so that a name such as `feature/login` does not implicitly create a project.
 */
async function requireKnownProjectPrefix(
  reader: StoreReader,
  context: CallContext,
  { project = "", name }: FullName,
): Promise<void> {
  if (await getProject(reader, project) || isSameProject(project, await getCallerProject(reader, context.workspace))) {
    return;
  }
  throw new AppError(
    "bad_name",
    `There is no project "${project}", and a name has no "/". Use "${project}-${name}", or give the project separately.`,
  );
}
