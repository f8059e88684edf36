import { DEFAULT_MAX_ROUNDS } from "../../agents/definitions.ts";
import { HIDE_CONSOLE_OPTION } from "../../agents/supervisor_launcher.ts";
import {
  DEFAULT_AGENT_LIMITS,
  DEFAULT_MAX_PARALLEL,
  DEFAULT_RUN_SECONDS,
  SUPERVISOR_IDLE_TIMEOUT_MS,
} from "../../limits.ts";
import { AGENT_CLIENT_NAMES } from "../agents/agent_options.ts";
import { addAgent, removeAgent, renewAgents, setAgentLimits } from "../agents/definitions.ts";
import { printAgents, printRunLog, stopAgentRuns } from "../agents/runs.ts";
import { serveAgents, serveRunTools } from "../agents/serve.ts";
import { setAgentOptions } from "../agents/set_options.ts";
import { assertMaxArguments, type CliCommand, type CommandInvocation, createUsageError } from "../command.ts";
import { MAILBOX_OPTIONS } from "../mailbox_location.ts";
import { MAIL_HELP } from "../mailbox_connection.ts";

const [STRING_OPTION, BOOLEAN_OPTION, LIST_OPTION] = [{ type: "string" }, { type: "boolean" }, {
  type: "string",
  multiple: true,
}] as const;
const SCOPE_OPTIONS = { everywhere: BOOLEAN_OPTION, project: STRING_OPTION };
const DEFINITION_OPTIONS = {
  ...MAILBOX_OPTIONS,
  ...SCOPE_OPTIONS,
  "client": STRING_OPTION,
  "edit": BOOLEAN_OPTION,
  "model": STRING_OPTION,
  "effort": STRING_OPTION,
  "instructions": STRING_OPTION,
  "group": LIST_OPTION,
  "allow-token": LIST_OPTION,
  "env": LIST_OPTION,
  "max-parallel": STRING_OPTION,
  "timeout": STRING_OPTION,
  "check": STRING_OPTION,
  "reviewer": STRING_OPTION,
  "max-rounds": STRING_OPTION,
  "no-apply": BOOLEAN_OPTION,
};

interface Subcommand {
  readonly options: CliCommand["options"];
  /** Whether the subcommand takes a NAME argument. */
  readonly name?: "required" | "optional";
  run(invocation: CommandInvocation, name: string): void | Promise<number | void>;
}

const SUBCOMMANDS: Readonly<Record<string, Subcommand>> = {
  add: { options: DEFINITION_OPTIONS, name: "required", run: addAgent },
  set: { options: { ...DEFINITION_OPTIONS, unset: LIST_OPTION }, name: "required", run: setAgentOptions },
  renew: { options: { ...MAILBOX_OPTIONS, env: LIST_OPTION }, name: "optional", run: renewAgents },
  remove: { options: { ...MAILBOX_OPTIONS, ...SCOPE_OPTIONS }, name: "required", run: removeAgent },
  list: { options: { json: BOOLEAN_OPTION }, run: printAgents },
  log: {
    options: { json: BOOLEAN_OPTION, limit: STRING_OPTION, follow: { type: "boolean", short: "f" } },
    name: "optional",
    run: printRunLog,
  },
  stop: { options: { ...MAILBOX_OPTIONS, json: BOOLEAN_OPTION }, name: "optional", run: stopAgentRuns },
  limits: {
    options: {
      ...MAILBOX_OPTIONS,
      "json": BOOLEAN_OPTION,
      "max-runs": STRING_OPTION,
      "max-per-hour": STRING_OPTION,
      "max-depth": STRING_OPTION,
    },
    run: setAgentLimits,
  },
  serve: {
    options: {
      ...MAILBOX_OPTIONS,
      "until-idle": BOOLEAN_OPTION,
      linger: BOOLEAN_OPTION,
      [HIDE_CONSOLE_OPTION]: BOOLEAN_OPTION,
    },
    run: async (invocation) =>
      invocation.switches.has(HIDE_CONSOLE_OPTION)
        ? await (await import("../agents/hidden_console.ts")).restartWithHiddenConsole()
        : await serveAgents(invocation),
  },
  // Internal: the MCP server that the client of a run starts.
  tools: { options: {}, name: "required", run: serveRunTools },
};

const { maxRuns, maxPerHour, maxDepth } = DEFAULT_AGENT_LIMITS;

export const command: CliCommand = {
  help: `Usage: mcpmessage agent add NAME | set NAME | renew [NAME] | remove NAME | list | limits [options]
       mcpmessage agent log [NAME|ID] | stop [NAME|ID] | serve [options]

An agent is a chat that mail starts on demand: a client that runs in the background and answers with its final text.
"set" takes the options of "add", changes those that you pass, and keeps the others.
"renew" gives agents this shell's keys and PATH, and your clients' present mailbox, and ends their pauses.
"stop" ends runs with all their processes. "serve" offers this machine's agents to a mailbox that is not a file here.

  --client C        add: ${AGENT_CLIENT_NAMES} (default: the name)
  --edit            add: let it edit, in a worktree whose changes are merged into yours. Default: read-only
  --check COMMAND   add --edit: apply a change only if this command passes on the merged result, in a sandbox
  --reviewer AGENT  add --edit: apply a change only if this read-only agent approves it
  --max-rounds N    add --edit: attempts to pass the check and the review (${DEFAULT_MAX_ROUNDS})
  --no-apply        add --edit: keep every change pending until "mcpmessage apply ID"
  --everywhere      add, remove: for all projects, instead of this directory's
  --project NAME    add, remove: for this project (MCPMESSAGE_PROJECT)
  --model M         add: default: the client's own
  --effort E        add: the model's reasoning effort, such as low or high. Default: the client's own
  --instructions T  add: text that goes before each request
  --group G         add: take this group's jobs, when no running member does. May be repeated
  --max-parallel N  add: threads that it works on at once (${DEFAULT_MAX_PARALLEL})
  --timeout T       add: the deadline of a run, in minutes or as 90s or 2h (${DEFAULT_RUN_SECONDS / 60})
  --allow-token T   add: let this chat token start it. May be repeated
  --env NAME        add, renew: give its runs this variable too, even a key that overrides your login. May be repeated
  --unset OPTION    set: give this option its default again, as in --unset model. May be repeated
  --limit N         log: the number of runs to show
  -f, --follow      log ID: print the run's activity until it ends
  --max-runs N      limits: runs at once on this machine (${maxRuns})
  --max-per-hour N  limits: runs that start in an hour (${maxPerHour})
  --max-depth N     limits: agents in a chain, each started by the one before (${maxDepth})
  --until-idle      serve: end when there is nothing to do
  --linger          serve --until-idle: first wait ${
    SUPERVISOR_IDLE_TIMEOUT_MS / 60_000
  } minutes for more work, unless stdin ends
  --hide-console    serve: print nothing, and on Windows open no console window
${MAIL_HELP}

Example: mcpmessage agent add reviewer --client codex --instructions "Look for bugs, not style."`,
  options: Object.assign({}, ...Object.values(SUBCOMMANDS).map(({ options }) => options)),
  async run(invocation): Promise<number | void> {
    const { positionals: [subcommandName, name], values, lists, switches } = invocation;
    const subcommand = Object.hasOwn(SUBCOMMANDS, subcommandName) ? SUBCOMMANDS[subcommandName] : undefined;
    if (!subcommand || (subcommand.name === "required" && name === undefined)) {
      throw createUsageError(
        "Expected a subcommand: add NAME, set NAME, renew, remove NAME, list, log, stop, limits or serve.",
      );
    }
    assertMaxArguments(invocation, subcommand.name ? 2 : 1);
    const unsupportedOption = [...Object.keys(values), ...Object.keys(lists), ...switches].find((option) =>
      !subcommand.options[option]
    );
    if (unsupportedOption) throw createUsageError(`--${unsupportedOption} has no effect on "agent ${subcommandName}".`);
    return await subcommand.run(invocation, name);
  },
};
