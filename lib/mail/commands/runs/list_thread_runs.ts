import type { CallContext } from "../../model/call_context.ts";
import { isRequest } from "../../model/message.ts";
import { listLiveRuns } from "../../services/liveness/agent_liveness.ts";
import { getRequestVersion } from "../../services/requests/request_version.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessages } from "../../storage/messages.ts";
import { createUserFormatter } from "../../views/address_formatter.ts";
import { buildRunView, type RunView } from "../../views/run_view.ts";

/** The active runs that work on one request or other message. */
export interface MessageRuns {
  readonly id: number;
  /** The version of the request. */
  readonly version?: string;
  readonly runs: readonly RunView[];
}

/** Returns the active runs in `thread`, grouped by the message that they work on. */
export function listThreadRuns(mailbox: Mailbox, context: CallContext, thread: number): Promise<MessageRuns[]> {
  return mailbox.store.read(async (reader) => {
    const threadRuns = (await listLiveRuns(reader, mailbox)).filter((run) => run.thread === thread);
    const runsById = Map.groupBy(threadRuns, ({ request, message }) => request ?? message);
    const formatter = createUserFormatter(reader);
    return await Promise.all((await getMessages(reader, [...runsById.keys()])).map(async (message) => ({
      id: message.id,
      version: isRequest(message) ? await getRequestVersion(reader, mailbox, message) : undefined,
      runs: await Promise.all(
        runsById.get(message.id)!.map((run) => buildRunView(context, formatter, run, mailbox.now())),
      ),
    })));
  });
}
