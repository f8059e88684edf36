// The steps that change processes, the clock or the whole mailbox.
import { exportMailbox } from "../../../lib/mail/backup/export.ts";
import { importMailbox } from "../../../lib/mail/backup/import.ts";
import { closeSession } from "../../../lib/mail/services/identity/sessions.ts";
import { LEAD } from "./liveness_model.ts";

/** Starts a chat, or runs a command of the script. */
export async function startChat(simulation, { name }) {
  await simulation.actAs(name, () => {});
}

/** A killed chat leaves its session record behind. */
export async function stopChat({ mailbox, model, contexts, processIds }, { name, isKilled }) {
  const sessionId = contexts.get(name)?.session.id;
  if (!sessionId) return;
  if (isKilled) processIds.delete(sessionId);
  else await closeSession(mailbox, sessionId);
  contexts.delete(name);
  model.openChats.delete(name);
}

export function advanceClock({ model }, { minutes }) {
  model.clock.ms += minutes * 60_000;
}

/** Imports an export into an empty mailbox, to which only the lead returns. */
export async function restoreBackup(simulation) {
  const lines = await Array.fromAsync(exportMailbox(simulation.mailbox), (line) => `${JSON.stringify(line)}\n`);
  await simulation.openMailbox();
  await importMailbox(simulation.mailbox, new Blob(lines).stream());
  await simulation.openChat(LEAD);
}
