/** Stores the activity and the branch that a chat's hooks report. */
import type { Transaction } from "../../../kv/types.ts";
import type { Chat } from "../../model/chat.ts";
import { type ChatActivity, getChangedActivity } from "../../model/chat_activity.ts";
import type { HookEvent } from "../../model/hook_event.ts";
import { getChat, saveChat } from "../../storage/chats.ts";
import { topics } from "../../storage/keys.ts";
import { listSessionChats } from "../../storage/sessions.ts";

type PresenceReport = Pick<HookEvent, "event" | "error" | "branch" | "continues" | "omitsTurnStart">;

/** Applies `report` to `chat`, and writes only if the chat's activity or branch changes. */
export async function updatePresence(tx: Transaction, chat: Chat, report: PresenceReport, now: number): Promise<void> {
  const activity = getNextActivity(chat, report, now);
  const branch = report.branch === undefined ? chat.branch : report.branch ?? undefined;
  if (!activity && branch === chat.branch) return;
  // An earlier step of the transaction may have saved the chat.
  saveChat(tx, { ...await getChat(tx, chat.id) ?? chat, branch, activity: activity ?? chat.activity });
  if (!activity || activity.error === chat.activity?.error) return;
  // The topic triggers the supervision of the chat's requests.
  tx.publishTopic(topics.chat(chat.id));
  // The other names of the client process, such as those of its sub-agents, use the same API account.
  const sessionChats = chat.session?.clientProcess ? await listSessionChats(tx, chat.session.id) : [];
  for (const other of sessionChats.filter(({ id }) => id !== chat.id)) {
    saveChat(tx, { ...other, activity: activity.error && activity });
    tx.publishTopic(topics.chat(other.id));
  }
}

/** Returns the activity to store for `chat` after `report`, or `undefined` if the stored activity stays. */
export function getNextActivity({ activity }: Chat, report: PresenceReport, at: number): ChatActivity | undefined {
  const { event, error = "other", continues, omitsTurnStart } = report;
  // A compaction reports `start` during a turn, and a client can report `idle` after the failure of a turn.
  if (omitsTurnStart || (event === "start" && continues) || (event === "idle" && activity?.error)) return undefined;
  if (event === "failure") return getChangedActivity(activity, { state: "blocked", at, error });
  const isIdle = event === "start" || event === "stop" || event === "idle";
  return getChangedActivity(activity, { state: isIdle ? "idle" : "busy", at });
}
