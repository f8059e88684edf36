/** Applies the rules of `model/run_access.ts` to the messages that an agent's run sends. */
import type { StoreReader } from "../../../kv/types.ts";
import { quoteString } from "../../../util/format.ts";
import { AppError } from "../../../util/app_error.ts";
import { createAgentDeniedError, getDenialReason } from "../../model/agent_policy.ts";
import type { RunIdentity } from "../../model/call_context.ts";
import type { Chat } from "../../model/chat.ts";
import type { ChatId } from "../../model/ids.ts";
import { type Addressee, canRunAddressChat, isInOwnThread } from "../../model/run_access.ts";
import { HUMAN } from "../../model/users.ts";
import { listAgents } from "../../storage/agents.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessage } from "../../storage/messages.ts";
import { hasOpenChat } from "../liveness/agent_liveness.ts";
import { loadRunAccess } from "../run_access.ts";
import type { Sender } from "./recipients.ts";
import { type ResolvedRecipients, routeMessage, type RoutingInput } from "./route_message.ts";

/** Codes of errors whose message names other chats or reveals whether a chat exists. */
const ADDRESS_ERROR_CODES = ["unknown_chat", "unknown_group", "no_recipients"];
const MAX_SUGGESTED_RECIPIENTS = 20;

export function toAddressee(mailbox: Mailbox, id: ChatId, chat: Chat | undefined): Addressee {
  return { id, agent: chat && !hasOpenChat(mailbox, chat) ? chat.agent : undefined };
}

/**
 * Resolves the recipients of a run's message. Throws the same error for a forbidden recipient as for an unknown one.
 */
export async function routeRunMessage(
  reader: StoreReader,
  mailbox: Mailbox,
  run: RunIdentity,
  sender: Sender,
  input: RoutingInput,
): Promise<ResolvedRecipients> {
  const { addresses = [], parent, answered, status } = input;
  // An agent started by such a reply could read the whole other thread.
  if (parent && !isInOwnThread(run, parent, await getMessage(reader, parent.thread))) {
    throw new AppError("forbidden", `Nothing was sent: #${parent.id} is not in your thread. Omit reply_to.`);
  }
  const access = await loadRunAccess(reader, run, parent);

  async function throwForbidden(): Promise<never> {
    const agents = (await listAgents(reader)).map((chat) => toAddressee(mailbox, chat.id, chat));
    const ids = [
      HUMAN,
      ...access.participants,
      ...agents.filter((addressee) => canRunAddressChat(access, addressee)).map(({ id }) => id),
    ];
    const names = await sender.formatter.formatAddresses([...new Set(ids)].filter((id) => id !== run.agent));
    throw new AppError(
      "forbidden",
      "Nothing was sent: an agent writes only to its thread's participants, the user and agents that it may start, " +
        `by name: ${names.slice(0, MAX_SUGGESTED_RECIPIENTS).map(quoteString).join(", ")}.`,
    );
  }

  // Any chat can join a group later and claim its jobs, so checking the current members is not sufficient.
  if (addresses.some(({ kind }) => kind !== "chat") || (status === "open" && answered?.groups)) await throwForbidden();
  const resolved = await routeMessage(reader, mailbox, sender, input).catch((error) =>
    error instanceof AppError && ADDRESS_ERROR_CODES.includes(error.code) ? throwForbidden() : Promise.reject(error)
  );
  const denied = resolved.recipients.map(({ id, chat }) => toAddressee(mailbox, id, chat))
    .find((addressee) => !canRunAddressChat(access, addressee));
  if (denied?.agent) {
    throw createAgentDeniedError(
      await sender.formatter.formatAddress(denied.id),
      getDenialReason(denied.agent, run.origin)!,
    );
  }
  return denied || resolved.groups ? await throwForbidden() : resolved;
}
