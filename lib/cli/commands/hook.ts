import type { HookAdapter, HookInput } from "../../clients/client_adapter.ts";
import { CLIENT_ADAPTERS } from "../../clients/client_adapters.ts";
import {
  applyHookTimeout,
  detectHookAdapter,
  formatHookError,
  getHookWorkingDirectory,
  parseHookCall,
} from "../../clients/hooks/hook_call.ts";
import { recordTranscript } from "../../clients/hooks/transcript_records.ts";
import { DEFAULT_WAKE_BUDGET } from "../../limits.ts";
import type { HookEvent } from "../../mail/model/hook_event.ts";
import { getHomeDirectory, getStateDirectory } from "../../util/environment.ts";
import { type CliCommand, type CommandInvocation, createUsageError, parseIntegerOption } from "../command.ts";
import { sendHookReport } from "../hook_report.ts";
import { MAILBOX_OPTIONS, requireStateDirectory } from "../mailbox_location.ts";
import { escapeControlCharacters, printLine } from "../output/terminal.ts";

const HOOK_CLIENT_NAMES = CLIENT_ADAPTERS.filter(({ hooks }) => hooks).map(({ id }) => id).join(", ");

export const command: CliCommand = {
  help: `Usage: mcpmessage hook [options]

Answers an AI client's hook, whose event it reads from stdin. It tells a chat its name and what mail is waiting,
and is silent otherwise. A failure goes to stderr and never blocks the client. "mcpmessage setup" installs it.

  --client NAME      One of ${HOOK_CLIENT_NAMES} (default: told from the event)
  --wake             Continue a turn that is about to stop while mail is waiting
  --wake-budget N    Such turns between two prompts by the user (default ${DEFAULT_WAKE_BUDGET})
  --parent PID       The client's process, where a shell stands between it and the hook
  --db PATH          The mailbox
  --remote URL       The server that has the mailbox

Example:
  echo '{"hook_event_name":"SessionStart","session_id":"1","cwd":"/src/api"}' | mcpmessage hook --client codex`,
  options: {
    ...MAILBOX_OPTIONS,
    "client": { type: "string" },
    "parent": { type: "string" },
    "wake": { type: "boolean" },
    "wake-budget": { type: "string" },
  },
  async run(invocation) {
    try {
      const output = await applyHookTimeout(processHookEvent(invocation));
      if (output) printLine(output);
    } catch (error) {
      printHookError(error);
    }
  },
};

async function processHookEvent(invocation: CommandInvocation): Promise<string | undefined> {
  const budget = parseIntegerOption(invocation, "wake-budget") ?? DEFAULT_WAKE_BUDGET;
  const input = await readHookInput();
  const hookAdapter = resolveHookAdapter(invocation, input);
  const [recordKey, directory] = [hookAdapter.getDirectoryRecordKey?.(input), getHookWorkingDirectory(input)];
  if (recordKey && directory) {
    (await import("../../clients/hooks/working_directory_records.ts")).recordWorkingDirectory(
      requireStateDirectory(invocation.env),
      recordKey,
      directory,
    );
  }
  const wakeBudget = invocation.switches.has("wake") ? budget : undefined;
  const call = parseHookCall(hookAdapter, input, invocation.env, wakeBudget, parseIntegerOption(invocation, "parent"));
  if (call) tryRecordTranscript(invocation, hookAdapter, input, call.report);
  return call?.formatOutput(await sendHookReport(invocation, call.report)) ?? hookAdapter.emptyOutput;
}

/** Logs a failure instead of throwing it, because the mailbox must still receive the event. */
function tryRecordTranscript(
  { env }: CommandInvocation,
  hookAdapter: HookAdapter,
  input: HookInput,
  report: HookEvent,
): void {
  const [home, client] = [getHomeDirectory(env), CLIENT_ADAPTERS.find(({ hooks }) => hooks === hookAdapter)];
  try {
    // `doctor` sets MCPMESSAGE_TRIAL for its simulated conversation, which must leave no record.
    if (!home || !client || env.MCPMESSAGE_TRIAL) return;
    recordTranscript(getStateDirectory(home), client, input, report, client.getSettingsDirectory(home, env));
  } catch (error) {
    printHookError(error);
  }
}

function printHookError(error: unknown): void {
  console.error("%s", escapeControlCharacters(formatHookError(error)));
}

async function readHookInput(): Promise<HookInput> {
  const input: unknown = await readStdin().then(JSON.parse).catch(() => undefined);
  if (typeof input === "object" && input !== null) return input as HookInput;
  throw createUsageError("The event on stdin is not a JSON object.");
}

/** Avoids `Deno.stdin.readable`, because loading web streams would add 10% to a hook's run time. */
async function readStdin(): Promise<string> {
  const [decoder, buffer] = [new TextDecoder(), new Uint8Array(2 ** 16)];
  let text = "";
  for (let size; (size = await Deno.stdin.read(buffer)) !== null;) {
    text += decoder.decode(buffer.subarray(0, size), { stream: true });
  }
  return text;
}

function resolveHookAdapter({ values, env }: CommandInvocation, input: HookInput): HookAdapter {
  const hookAdapter = values.client
    ? CLIENT_ADAPTERS.find(({ id }) => id === values.client)?.hooks
    : detectHookAdapter(input, env);
  if (!hookAdapter) throw createUsageError(`The client is not known. --client takes one of ${HOOK_CLIENT_NAMES}.`);
  return hookAdapter;
}
