/** The implementation that `apply` and `revert` share. */
import { performChangeAction } from "../../agents/editing/change_actions.ts";
import { formatPaths } from "../../agents/editing/change_report.ts";
import { AppError } from "../../util/app_error.ts";
import { resolveAgentsLocation } from "../agents/connection.ts";
import { assertMaxArguments, type CliCommand, parseMessageIdArgument } from "../command.ts";
import { isStartedByClient } from "../interactive_user.ts";
import { createMailboxClient, MAIL_HELP, MAIL_OPTIONS } from "../mailbox_connection.ts";
import { requireStateDirectory } from "../mailbox_location.ts";
import { printJsonIfRequested } from "../output/print.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const RESULTS = {
  apply: { state: "applied", verb: "Applied", repeated: "are applied already" },
  revert: { state: "discarded", verb: "Reverted", repeated: "are not applied" },
  discard: { state: "discarded", verb: "Discarded", repeated: "are not applied" },
} as const;

export function createChangeCommand(action: "apply" | "revert", description: string): CliCommand {
  return {
    help: `Usage: mcpmessage ${action} ID [options]

${description}
ID is the request's or the reply's. Your own edits are kept, and on a conflict no file is changed.

${MAIL_HELP}

Example: mcpmessage ${action} 12`,
    options: MAIL_OPTIONS,
    async run(invocation): Promise<void> {
      const { env, positionals } = invocation;
      assertMaxArguments(invocation, 1);
      const messageId = parseMessageIdArgument(positionals[0]);
      if (action === "apply" && isStartedByClient(env)) {
        throw new AppError(
          "forbidden",
          "Nothing was changed: only the user applies changes, in a terminal outside the AI client or in the dashboard.",
        );
      }
      const { location } = await resolveAgentsLocation(invocation);
      const mailboxClient = await createMailboxClient(location, env, { session: { kind: "command" } });
      const context = { mailboxClient, stateDirectory: requireStateDirectory(env), env };
      const { id, change, action: performed, isChanged } = await performChangeAction(context, messageId, action);
      const { files, insertions, deletions, checkoutRoot: directory } = change;
      const { state, verb, repeated } = RESULTS[performed];
      const changes = { state, files: files.length, insertions, deletions };
      if (printJsonIfRequested(invocation, { id, directory, changes, repeated: !isChanged || undefined })) return;
      const paths = formatPaths(files.map(({ path }) => path));
      printLine(escapeControlCharacters(
        isChanged
          ? `${verb} the changes of #${id} in ${directory}: ${paths} (+${insertions} -${deletions}).`
          : `The changes of #${id} ${repeated}.`,
      ));
    },
  };
}
