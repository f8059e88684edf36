/**
 * Reads the overview: the items that require user input, have failed, are in progress or have finished. Marks no
 * message read.
 */
import type { StoreReader } from "../../kv/types.ts";
import { OVERVIEW_ROWS_PER_STAGE } from "../../limits.ts";
import { AppError } from "../../util/app_error.ts";
import { omitIfEmpty } from "../../util/arrays.ts";
import { canReadMessage, getUserId, hasAccess } from "../model/access.ts";
import { parseAddresses } from "../model/addresses.ts";
import type { CallContext } from "../model/call_context.ts";
import { type ChatId, getChatName } from "../model/ids.ts";
import { isSameName, isSameProject } from "../model/names.ts";
import { MAIL_PRIORITIES, type MailPriority } from "../model/questions.ts";
import { type ListName, REQUEST_LIST_NAMES, type Stage, STAGES } from "../model/request_stage.ts";
import { HUMAN } from "../model/users.ts";
import { readAsCaller } from "../services/identity/actor.ts";
import { listLiveRuns } from "../services/liveness/agent_liveness.ts";
import { findChat, listProjectsWithChat } from "../storage/chat_names.ts";
import type { Mailbox } from "../storage/mailbox.ts";
import { AddressFormatter } from "../views/address_formatter.ts";
import { getPageSize } from "../views/message_page.ts";
import { type ItemFilter, listOverviewItems, type OverviewItem } from "../views/overview/items.ts";
import { buildOverviewRow, type OverviewContext, type OverviewRow } from "../views/overview/rows.ts";
import { listPausedAgents, type PausedAgentView } from "../views/paused_agents.ts";

/** Exceeds every message id. */
const PRIORITY_STEP = 10 ** 12;
const MAX_EXTRA_QUESTIONS = 25;

export interface OverviewQuery {
  /** Lists one stage, or all open requests. Default: the newest `OVERVIEW_ROWS_PER_STAGE` rows of each stage. */
  readonly state?: ListName;
  /** Restricts the overview to the messages that this chat has sent or received. */
  readonly chat?: string;
  /** With `state`: the `next` cursor of the previous page. */
  readonly after?: number;
  /** Maximum number of rows. Applies per stage if `state` is absent. */
  readonly limit?: number;
}

export interface Overview {
  /** The project that the overview is filtered to. */
  readonly project?: string;
  readonly counts: Readonly<Record<ListName, number>>;
  /** The stages that have more items than `counts` reports. */
  readonly incomplete: readonly Stage[];
  readonly rows: readonly OverviewRow[];
  readonly next?: number;
  /** The agents that are paused now. */
  readonly pauses?: readonly PausedAgentView[];
}

export function readOverview(mailbox: Mailbox, context: CallContext, query: OverviewQuery): Promise<Overview> {
  return readAsCaller(mailbox, context, async (reader) => {
    // For a token without its own user, `human` is the mailbox's owner, whose questions the token must not be shown.
    const userId = hasAccess(context.principal, "user") ? getUserId(context) : undefined;
    const runs = await listLiveRuns(reader, mailbox);
    const overviewContext = {
      context,
      userId,
      runs,
      formatter: new AddressFormatter(reader, context, getUserId(context)),
    };
    const project = await overviewContext.formatter.getProjectFilter();
    const { all, incomplete } = await listOverviewItems(
      reader,
      mailbox,
      overviewContext,
      await createItemFilter(reader, overviewContext, project, query.chat),
    );
    const stages = Object.groupBy(all, ({ stage }) => stage);
    const lists = { ...stages, open: all.filter(({ isOpen }) => isOpen), needs_you: sortByPriority(stages.needs_you) };
    const counts = Object.fromEntries(REQUEST_LIST_NAMES.map((name) => [name, lists[name]?.length ?? 0]));
    const { shown, next } = query.state ? paginateItems(lists[query.state] ?? [], query) : {
      shown: STAGES.flatMap((stage) => selectStageItems(lists[stage] ?? [], query.limit)),
    };
    const rows = await Promise.all(shown.map((item) => buildOverviewRow(reader, mailbox, overviewContext, item)));
    return {
      project,
      counts: counts as Overview["counts"],
      incomplete,
      rows: rows.filter((row) => row !== undefined),
      next,
      pauses: omitIfEmpty(await listPausedAgents(reader, overviewContext.formatter, project, mailbox.now())),
    };
  });
}

/** A request that needs the user has no `mail` only if it is beyond the limit of `listUserMail`. */
function getPriority({ mail }: OverviewItem): MailPriority {
  return mail?.priority ?? "blocking";
}

/** Sorts `items` by priority. The priority becomes part of `order`, so that `order` remains a cursor. */
function sortByPriority(items: readonly OverviewItem[] = []): OverviewItem[] {
  return items.map((item) => ({
    ...item,
    order: item.order + MAIL_PRIORITIES.indexOf(getPriority(item)) * PRIORITY_STEP,
  }))
    .sort((a, b) => b.order - a.order);
}

/** Returns the first `limit` items. By default, questions do not count towards `OVERVIEW_ROWS_PER_STAGE`. */
function selectStageItems(items: readonly OverviewItem[], limit: number | undefined): OverviewItem[] {
  const questionCount = items.filter((item) => item.stage === "needs_you" && getPriority(item) !== "note").length;
  return items.slice(0, getPageSize(limit ?? OVERVIEW_ROWS_PER_STAGE + Math.min(questionCount, MAX_EXTRA_QUESTIONS)));
}

function paginateItems(
  items: readonly OverviewItem[],
  { after = Infinity, limit }: OverviewQuery,
): { shown: OverviewItem[]; next?: number } {
  const remaining = items.filter(({ order }) => order < after);
  const shown = remaining.slice(0, getPageSize(limit));
  return { shown, next: remaining.length > shown.length ? shown.at(-1)?.order : undefined };
}

async function createItemFilter(
  reader: StoreReader,
  { context, formatter }: OverviewContext,
  project?: string,
  address?: string,
): Promise<ItemFilter> {
  const matchesChat = address === undefined ? undefined : await createChatMatcher(reader, formatter, address);
  return async (items, getParticipants) => {
    const visible = items.filter((item) => canReadMessage(context, getParticipants(item)));
    if (project === undefined && !matchesChat) return visible;
    const matches = await Promise.all(visible.map(async (item) => {
      const participants = getParticipants(item);
      if (project !== undefined && !await formatter.isInProject(participants, project)) return false;
      if (!matchesChat) return true;
      const chatIds = [participants.from, ...participants.to];
      const projects = await Promise.all(chatIds.map((id) => formatter.getChatProject(id)));
      return chatIds.some((id, index) => matchesChat(id, projects[index]));
    }));
    return visible.filter((_, index) => matches[index]);
  };
}

/**
 * Returns a predicate for the chats at `requestedAddress`. A name without a project matches in every project. Throws
 * for an unknown name, so that a typo is distinguishable from a chat without requests.
 */
async function createChatMatcher(
  reader: StoreReader,
  formatter: AddressFormatter,
  requestedAddress: string,
): Promise<(id: ChatId, project: string | undefined) => boolean> {
  if (isSameName(requestedAddress, HUMAN)) return (id) => id === formatter.userId;
  const [address] = parseAddresses([requestedAddress]);
  const exists = address.kind === "chat" &&
    (await findChat(reader, address) ||
      address.project === undefined && (await listProjectsWithChat(reader, address.name)).length > 0);
  if (!exists) {
    throw new AppError("unknown_chat", `There is no chat "${requestedAddress}". "mcpmessage chats --all" lists them.`);
  }
  return (id, project) =>
    isSameName(getChatName(id), address.name) &&
    (address.project === undefined || isSameProject(project, address.project));
}
