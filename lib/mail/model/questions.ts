/** Classifies the user's mail by what waits for it, and groups that mail into one entry for each question. */
import type { Delivery } from "./counters.ts";
import type { Message } from "./message.ts";

/** In ascending order. `blocking`: a request cannot proceed without the answer. `question`: the sender asks. */
export const MAIL_PRIORITIES = ["note", "question", "blocking"] as const;
export type MailPriority = typeof MAIL_PRIORITIES[number];

/** A question mark that ends a sentence, unlike the one in a URL or in `a?.b`. */
const QUESTION_MARK = /[^\s?]\?+[*_"')]*(?:\s|$)|[？؟]/;

export interface PrioritizedMessage {
  readonly message: Message;
  readonly priority: MailPriority;
}

/** A message that is answered by itself, and the notes that its sender added later in the same thread. */
export interface MailGroup extends PrioritizedMessage {
  readonly additions: Message[];
}

/** Returns the priority of an unread message that no request's state refers to. */
export function getUnreadPriority({ status, text }: Message, { awaited }: Delivery): MailPriority {
  return status === "needs_input" || (!status && (awaited || QUESTION_MARK.test(text))) ? "question" : "note";
}

/**
 * Groups `messages`, oldest first. A later message never changes the first message of a group, so a reply that is being
 * written keeps its target.
 */
export function groupMail(messages: readonly PrioritizedMessage[]): MailGroup[] {
  const groups: MailGroup[] = [];
  const latestGroups = new Map<string, MailGroup>();
  for (const { message, priority } of messages.toSorted((a, b) => a.message.id - b.message.id)) {
    const key = `${message.thread} ${message.from}`;
    const latest = latestGroups.get(key);
    if (latest && priority === "note") latest.additions.push(message);
    else groups.push(latestGroups.set(key, { message, priority, additions: [] }).get(key)!);
  }
  return groups;
}
