import type { StoreReader } from "../../../kv/types.ts";
import type { Run, RunUsage } from "../../model/agent.ts";
import type { ChatId } from "../../model/ids.ts";
import { createRunRecord } from "../../model/run_record.ts";
import { getRun, saveRun } from "../../storage/agents.ts";
import { topics } from "../../storage/keys.ts";
import type { Mailbox } from "../../storage/mailbox.ts";
import { getMessages } from "../../storage/messages.ts";
import { getRunRecord, saveRunRecord } from "../../storage/run_records.ts";

export interface ActivityReport {
  /** The run's id. */
  readonly id: string;
  readonly activity?: string;
  readonly usage: RunUsage;
}

/**
 * Stores the activity and the usage so far of each run that has not ended. Publishes only the progress topics of the
 * runs' senders, so no supervisor or inbox scans again.
 */
export async function reportActivity(mailbox: Mailbox, reports: readonly ActivityReport[]): Promise<void> {
  await Promise.all(reports.map(({ id, activity, usage }) =>
    mailbox.store.transact(async (tx) => {
      const run = await getRun(tx, id);
      if (!run || run.ended || (await getRunRecord(tx, id, run.since))?.outcome) return;
      saveRunRecord(tx, createRunRecord(run, usage, mailbox.now()));
      if (activity === run.activity) return;
      saveRun(tx, { ...run, activity });
      for (const sender of await listRunSenders(tx, run)) tx.publishTopic(topics.progress(sender));
    })
  ));
}

async function listRunSenders(reader: StoreReader, { message, request = message }: Run): Promise<ChatId[]> {
  return (await getMessages(reader, [...new Set([message, request])])).map(({ from }) => from);
}
