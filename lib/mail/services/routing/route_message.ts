/** Determines a message's recipients. A job is addressed to groups, whose members may change before it is claimed. */
import type { StoreReader } from "../../../kv/types.ts";
import { MAX_GROUPS, MAX_RECIPIENTS } from "../../../limits.ts";
import { AppError } from "../../../util/app_error.ts";
import type { Address, NamedAddress } from "../../model/addresses.ts";
import type { Group } from "../../model/groups.ts";
import type { ChatId } from "../../model/ids.ts";
import type { Message, RequestMessage } from "../../model/message.ts";
import { isRequestNote } from "../../model/message_kinds.ts";
import { isSameName, isSameProject } from "../../model/names.ts";
import {
  getAssignees,
  getClaimer,
  getCompletedAssignees,
  getCurrentRecipients,
  hasQueue,
  isHeldRequest,
  isQueuedJob,
  type RequestState,
} from "../../model/request_state.ts";
import { isUserId } from "../../model/users.ts";
import { getRecipient } from "../../storage/chats.ts";
import { listAllMembers } from "../../storage/groups.ts";
import { keys, topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getOpenRequest } from "../../storage/requests.ts";
import { listGroupMembers } from "../identity/groups.ts";
import { findGroup, type Recipient, resolveRecipients, resolveReplyRecipients, type Sender } from "./recipients.ts";
import { suggestAddress, UnknownAddressError } from "./unknown_address.ts";

/** Group names up to this length skip the typo check, because any two such names are within typo distance. */
const MAX_SHORT_NAME_CHARS = 3;

export interface ResolvedRecipients {
  readonly recipients: Recipient[];
  /** Set for a job, and for the requester's follow-ups while the job has no worker. */
  readonly groups?: readonly Group[];
}

export interface RoutingInput {
  readonly addresses?: readonly Address[];
  readonly parent?: Message;
  /** The request that the message replies to. */
  readonly answered?: RequestMessage;
  readonly request?: boolean;
  readonly status?: RequestState;
  /** Set if the user cancels or reopens `answered` in place of its requester. */
  readonly overridesRequester?: boolean;
}

export async function routeMessage(
  reader: StoreReader,
  mailbox: Mailbox,
  sender: Sender,
  input: RoutingInput,
): Promise<ResolvedRecipients> {
  const { addresses, parent, answered, request, status, overridesRequester } = input;
  if (overridesRequester && answered) return await routeOverride(reader, mailbox, sender, answered, input);
  if (addresses) {
    const groupAddresses = request
      ? addresses.filter((address): address is NamedAddress => address.kind === "group")
      : [];
    const [recipients, groups] = await Promise.all([
      resolveRecipients(
        reader,
        mailbox,
        sender,
        addresses.filter((address) => !groupAddresses.some((groupAddress) => groupAddress === address)),
      ),
      groupAddresses.length > 0 ? resolveJobGroups(reader, sender, groupAddresses) : undefined,
    ]);
    return { recipients, groups };
  }
  const isFollowUp = parent?.from === sender.id &&
    (parent.groups || parent.notice || isHeldRequest(parent) || isRequestNote(parent));
  if (answered?.from === sender.id && (isFollowUp || status === "open" || status === "cancelled")) {
    return await routeFollowUp(reader, mailbox, answered, input);
  }
  return { recipients: await resolveReplyRecipients(reader, sender, parent) };
}

/** Routes the user's cancellation or reopening of a chat's request to its assignees, its requester and `addresses`. */
async function routeOverride(
  reader: StoreReader,
  mailbox: Mailbox,
  sender: Sender,
  answered: RequestMessage,
  input: RoutingInput,
): Promise<ResolvedRecipients> {
  const [{ recipients, groups }, requester, addressed] = await Promise.all([
    routeFollowUp(reader, mailbox, answered, input),
    findNamedRecipient(reader, answered.from),
    resolveRecipients(reader, mailbox, sender, input.addresses ?? []),
  ]);
  const others = [...recipients, ...requester, ...addressed].filter(({ id }) => id !== sender.id);
  return { recipients: [...new Map(others.map((recipient) => [recipient.id, recipient])).values()], groups };
}

/** Routes a requester's follow-up to the current assignees of `answered`, whichever message it replies to. */
async function routeFollowUp(
  reader: StoreReader,
  mailbox: Mailbox,
  answered: RequestMessage,
  { request, status }: RoutingInput,
): Promise<ResolvedRecipients> {
  const { from, groups } = answered;
  const isJob = hasQueue(answered);
  const claimer = getClaimer(answered);
  // A held request has no assignees yet, and a new job goes to the whole group, not to the previous claimer.
  const assignees = isHeldRequest(answered) && status !== "open" && !request
    ? []
    : (isJob ? getAssignees(answered) : getCurrentRecipients(answered)).filter((chat) =>
      !(isJob && request && chat === claimer)
    );
  const completedAssignees = status === "open" && !request ? getCompletedAssignees(answered) : [];
  const namedRecipients = (await Promise.all(
    assignees.map((chat) => completedAssignees.includes(chat) ? [] : findNamedRecipient(reader, chat)),
  )).flat();
  if (request) return { recipients: namedRecipients, groups };

  const requeues = status === "open" && !completedAssignees.some((chat) => chat === claimer);
  const notifiesMembers = !isHeldRequest(answered) && (requeues || (!status && isQueuedJob(answered)));
  const members = (notifiesMembers ? await listGroupMembers(reader, mailbox, groups) : [])
    .filter(({ id }) => id !== from && !assignees.includes(id))
    .map((chat): Recipient => ({ id: chat.id, chat, by: "queue" }));
  const recipients = [...namedRecipients, ...members].slice(0, Math.max(namedRecipients.length, MAX_RECIPIENTS));
  return { recipients, groups: claimer && !requeues ? undefined : groups };
}

async function findNamedRecipient(reader: StoreReader, id: ChatId): Promise<Recipient[]> {
  const chat = isUserId(id) ? undefined : await getRecipient(reader, id);
  return chat || isUserId(id) ? [{ id, chat, by: "chat" }] : [];
}

async function resolveJobGroups(
  reader: StoreReader,
  sender: Sender,
  addresses: readonly NamedAddress[],
): Promise<Group[]> {
  const groups = (await Promise.all(addresses.map((address) => resolveGroupAddress(reader, sender, address)))).flat();
  if (groups.length > MAX_GROUPS) {
    throw new AppError("too_large", `Nothing was sent: a job is for at most ${MAX_GROUPS} groups. Name fewer.`);
  }
  return [...new Map(groups.map((group) => [topics.queue(group), group])).values()];
}

/**
 * Resolves a job's group. A group missing from the sender's project is accepted, since members may join later, unless
 * its name is a probable typo.
 */
async function resolveGroupAddress(reader: StoreReader, sender: Sender, address: NamedAddress): Promise<Group[]> {
  const { name, project } = address;
  const senderProject = await sender.formatter.getViewerProject();
  const isSenderProject = project === undefined || isSameProject(project, senderProject);
  const group = { project: senderProject, name };
  /** Whether the oldest job queued for `group` is addressed only to this project's group of that name. */
  async function hasJobs(): Promise<boolean> {
    const [oldest] = await reader.list(keys.queue(group), { limit: 1 });
    const isJob = oldest && await getOpenRequest(reader, Number(oldest.id));
    return isJob !== undefined &&
      !isJob.groups?.some((other) => senderProject && !other.project && isSameName(other.name, name));
  }

  // A group of the same name in another project does not affect this project's group.
  if (senderProject && isSenderProject && (await listAllMembers(reader, group, 1)).length === 0) {
    const [projectlessMember] = project === undefined ? await listAllMembers(reader, { name }, 1) : [];
    // Members without a project may never reconnect, or may later be assigned to this project, so the job is also
    // queued for this project's group.
    if (projectlessMember && (projectlessMember.hasProvisionalProject || !await hasJobs())) return [group, { name }];
  } else {
    const existingGroup = await findGroup(reader, sender, address);
    if (existingGroup) return [existingGroup];
  }

  if (!isSenderProject) throw new UnknownAddressError(address, senderProject);
  if (name.length <= MAX_SHORT_NAME_CHARS || await hasJobs()) return [group];
  if (await suggestAddress(reader, address, senderProject, { groupsOnly: true })) {
    throw new UnknownAddressError(address, senderProject);
  }
  return [group];
}
