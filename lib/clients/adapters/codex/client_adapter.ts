import { AppError } from "../../../util/app_error.ts";
import { type ClientAdapter, type ClientSetting, type HookAdapter, SERVER_NAME } from "../../client_adapter.ts";
import {
  COMMON_HOOK_ADAPTER,
  COMMON_HOOK_EVENTS,
  formatToolDenial,
  HOOK_TIMEOUT_SECONDS,
} from "../../hooks/common_protocol.ts";
import {
  createHookSettings,
  createServerEditHook,
  createServerHook,
  createServerSetting,
  listApprovalEntries,
} from "../../settings/builders.ts";
import {
  createBlockingSettings,
  createConditions,
  createEqualsPredicate,
  excludesRequiredTool,
  getSystemSettingsDirectory,
  includesMailTool,
} from "../../settings/conditions.ts";

const EDIT_TOOLS = "apply_patch";
const SYSTEM_DIRECTORIES = { darwin: "/etc/codex", windows: "C:/ProgramData/OpenAI/Codex", other: "/etc/codex" };
const SERVER_ENTRY_KEY = `mcp_servers.${SERVER_NAME}`;
const QUEUE_TIMEOUT_MS = 20_000;
/** Codex prints a warning at each start if a `SessionEnd` or `Interrupt` hook's timeout exceeds this value. */
const MAX_END_HOOK_SECONDS = 3;

/** Codex forwards few environment variables by default. `codex queue` needs `CODEX_HOME`, and Deno needs the others. */
const FORWARDED_VARIABLES = ["CODEX_HOME", "DENO_DIR", "DENO_KV_ACCESS_TOKEN"];

/** The server gets the thread id only from a tool call. This hook makes a call, so that a resumed chat can be woken. */
const ATTACH_HOOK = { type: "mcp_tool", server: SERVER_NAME, tool: "mcpmessage_attach" };

const hookAdapter: HookAdapter = {
  ...COMMON_HOOK_ADAPTER,
  events: { ...COMMON_HOOK_EVENTS, PreToolUse: "edit", PostToolUse: "tool", Interrupt: "idle" },
  edits: { toolMatcher: EDIT_TOOLS, formatDenial: formatToolDenial },
  queuesWakes: true,
  matchesInput: (input) => "turn_id" in input || /[\\/]rollout-[^\\/]*$/.test(String(input.transcript_path)),
};

export const codexAdapter: ClientAdapter = {
  id: "codex",
  title: "Codex",
  mcpName: /^codex-mcp-client$/,
  program: "codex",
  wakes: true,
  wakeProgram: "codex",
  hooks: hookAdapter,
  timeout: { field: "tool_timeout_sec", perSecond: 1 },
  nextStep: "Start Codex, and trust the new hooks when it asks. Until then it skips them.",
  // All threads share one parent process, so there is no client process id. Each call carries its thread id instead.
  getTraits: () => ({ isSharedServer: false, waker: { mayDrop: false, wake: enqueueWakePrompt } }),
  getSettingsDirectory: (home, env) => env.CODEX_HOME || `${home}/.codex`,
  buildSettings(installation, home, env) {
    const directory = this.getSettingsDirectory(home, env);
    const file = `${directory}/config.toml`;
    // Codex prints a warning at each start if both hooks.json and config.toml define hooks.
    const json = `${directory}/hooks.json`;
    const usesToml = installation.hasUserHooks(file) && !installation.hasUserHooks(json);
    const [hookFile, otherFile] = usesToml ? [file, json] : [json, file];
    const hook = (timeout: number) => ({ type: "command", command: installation.hook, timeout });
    const approved = listApprovalEntries(installation.tools).flatMap(([purpose, tools]) =>
      tools.map((tool): ClientSetting => {
        return {
          file,
          purpose,
          keyPath: ["mcp_servers", SERVER_NAME, "tools", tool],
          value: { approval_mode: "approve" },
        };
      })
    );
    return [
      createServerSetting(file, installation, "mcp_servers"),
      { file, purpose: "server", keyPath: ["mcp_servers", SERVER_NAME, "env_vars"], value: FORWARDED_VARIABLES },
      ...approved,
      // By default a thread outlives /quit by 60 s, during which mail could start an unattended turn.
      { file, purpose: "quitting", keyPath: ["thread_unload_delay_secs"], value: 0n },
      ...createHookSettings(otherFile, hookAdapter, () => []),
      ...createHookSettings(hookFile, hookAdapter, (event) => {
        if (event === "PreToolUse") {
          return installation.checksEdits
            ? [{ matcher: EDIT_TOOLS, hooks: [createServerEditHook(this.id, "command")] }]
            : [];
        }
        // Without `session_id` the server uses its own thread id, so a sub-agent is not notified of its parent's mail.
        if (event === "PostToolUse") return [{ hooks: [createServerHook(this.id, event)] }];
        const own = hook(event === "SessionEnd" || event === "Interrupt" ? MAX_END_HOOK_SECONDS : HOOK_TIMEOUT_SECONDS);
        return [{ hooks: event === "SessionStart" ? [own, ATTACH_HOOK] : [own] }];
      }).map((list) => usesToml ? convertTimeoutsToIntegers(list) : list),
    ];
  },
  createHandshake: (threadId, env) => ({ name: "codex-mcp-client", meta: { threadId }, shell: env.SHELL }),
  listBlockingSettings(home, env, project) {
    const system = getSystemSettingsDirectory(env, SYSTEM_DIRECTORIES);
    const files = [this.getSettingsDirectory(home, env), `${project}/.codex`, system].map((directory) =>
      `${directory}/config.toml`
    );
    const requirements = `${system}/requirements.toml`;
    return [
      ...createBlockingSettings([...files, `${system}/managed_config.toml`, requirements], {
        server: [[`${SERVER_ENTRY_KEY}.enabled`, createEqualsPredicate(false)]],
        tools: [[`${SERVER_ENTRY_KEY}.disabled_tools`, includesMailTool], [
          `${SERVER_ENTRY_KEY}.enabled_tools`,
          excludesRequiredTool,
        ]],
        hooks: [["features.hooks", createEqualsPredicate(false)], [
          "features.codex_hooks",
          createEqualsPredicate(false),
        ]],
      }),
      ...createBlockingSettings([requirements], {
        server: [["mcp_servers", (servers) => !(SERVER_NAME in Object(servers))]],
        hooks: [["allow_managed_hooks_only", createEqualsPredicate(true)]],
      }),
    ];
  },
  listBlanketApprovals(home, env) {
    const file = `${this.getSettingsDirectory(home, env)}/config.toml`;
    return createConditions([file], [
      `${SERVER_ENTRY_KEY}.default_tools_approval_mode`,
      createEqualsPredicate("approve"),
    ]);
  },
  hookTrust: {
    getTableLocation: (home, env) => ({
      file: `${codexAdapter.getSettingsDirectory(home, env)}/config.toml`,
      keyPath: ["hooks", "state"],
    }),
    formatKeySuffix: (file, event, indexes) =>
      [file.split(/[\\/]/).at(-1), event.replace(/\B[A-Z]/g, "_$&").toLowerCase(), ...indexes].join(":"),
  },
};

/** TOML distinguishes 10 from 10.0, and Codex accepts only an integer as a hook's timeout. */
function convertTimeoutsToIntegers(list: ClientSetting): ClientSetting {
  const value = JSON.parse(JSON.stringify(list.value), (_, field) => Number.isInteger(field) ? BigInt(field) : field);
  return { ...list, value };
}

async function enqueueWakePrompt(prompt: string, thread: string | undefined): Promise<void> {
  if (!thread) throw new AppError("wake_failed", "The Codex thread id is unknown until the thread's first tool call.");
  const { success, stderr } = await new Deno.Command("codex", {
    args: ["queue", `--thread=${thread}`, `--message=${prompt}`],
    stdin: "null",
    stdout: "null",
    signal: AbortSignal.timeout(QUEUE_TIMEOUT_MS),
  }).output();
  if (success) return;
  const cause = new TextDecoder().decode(stderr).trim();
  throw new AppError("wake_failed", `"codex queue" failed: ${cause} Run "mcpmessage doctor".`);
}
