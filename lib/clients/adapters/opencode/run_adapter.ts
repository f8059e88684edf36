/** Runs opencode 1 or 2 as an agent. run_plugin.js enforces the run's permissions inside the client. */
import { isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";
import { findRealPath } from "../../../util/git_repository.ts";
import { AppError } from "../../../util/app_error.ts";
import { SERVER_NAME } from "../../client_adapter.ts";
import { SettingsFile } from "../../settings/settings_file.ts";
import {
  findDefaultModel,
  getMajorVersion,
  getOpencodeBillingAccount,
  listOpencodeProviderVariables,
  listUserConfigFiles,
  PROJECT_ISOLATION_ENV,
  readUserConfigTexts,
} from "./config.ts";
import { createOpencodeParser, type OpencodeOutput } from "./output_parser.ts";
import { formatOpencodeInstructions, INSTRUCTION_FILE_NAMES } from "./instructions.ts";
import RUN_PLUGIN from "./run_plugin.js" with { type: "text" };
import { prepareOpencodeSession } from "./session.ts";
import { removeStaleOpencodeLocks } from "./stale_locks.ts";
import { formatFlag, PROTECTED_FILE_NAMES, type RunAdapter, type RunOptions } from "../../run_adapter.ts";

/** An agent name that the user's settings do not define, because opencode would merge the two definitions. */
const RUN_AGENT = `${SERVER_NAME}-agent`;
const MAIL_TOOLS = ["send", "thread", "read", "list_chats"].map((tool) => `${SERVER_NAME}_${SERVER_NAME}_${tool}`);
const KEY_PREFIXES = "OPENCODE|ANTHROPIC|OPENAI|OPENROUTER|GEMINI|GOOGLE|GOOGLE_GENERATIVE_AI|AI_GATEWAY|CEREBRAS|" +
  "COHERE|DASHSCOPE|DEEPINFRA|DEEPSEEK|FIREWORKS|GROQ|MINIMAX|MISTRAL|MOONSHOT|NVIDIA|OLLAMA|TOGETHER|XAI|ZHIPU";

/** The contents of the plugin's `policy.json`. Paths are absolute, with links resolved. */
interface RunPolicy {
  readonly agent: string;
  readonly directory: string;
  /** Permission rules in the format of opencode 1. The last matching rule applies. */
  readonly permission: Readonly<Record<string, string | Readonly<Record<string, string>>>>;
  readonly unreadablePaths: readonly string[];
  readonly unwritablePaths: readonly string[];
  readonly unwritableNames: readonly string[];
  readonly instructionNames: readonly string[];
  readonly serverName: string;
  readonly server: object;
  readonly timeoutMs: number;
  /** The run's launch time, in milliseconds since the Unix epoch. */
  readonly launchedAt: number;
}

export const opencodeRunAdapter: RunAdapter<OpencodeOutput> = {
  vendor: "its model's provider",
  variables: new RegExp(
    `^(OPENCODE_(CONFIG(_DIR|_CONTENT)?|AUTH_CONTENT|DB|MODELS_(URL|PATH)|DISABLE_\\w+)|(ANTHROPIC|OPENAI)_BASE_URL|(${KEY_PREFIXES})_API_KEY)$`,
  ),
  listExtraVariables: listOpencodeProviderVariables,
  getBillingAccount: getOpencodeBillingAccount,
  loginStep: 'run "opencode auth login"',
  // The names of the variants that opencode defines for reasoning models.
  efforts: ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
  versions: { minimum: "1.18.34", unsupportedMajor: 3, upgradeCommand: "opencode upgrade" },
  async buildLaunchSpec(run) {
    requireAbsoluteConfigPaths(run);
    removeStaleOpencodeLocks(run);
    const isVersion1 = await getMajorVersion(run) === 1;
    // opencode 1 executes the plugins in its cwd, regardless of flags and environment variables.
    const cwd = isVersion1 ? run.conversationDirectory : run.workingDirectory;
    const isolationEnv = {
      ...PROJECT_ISOLATION_ENV,
      PWD: cwd,
      // Before it loads a plugin, opencode 1 waits for an npm install that run_plugin.js does not need.
      npm_config_fetch_retry_mintimeout: "100",
      npm_config_fetch_retry_maxtimeout: "200",
      npm_config_fetch_timeout: "15000",
    };
    const sessionId = await prepareOpencodeSession(run, { isVersion1, title: RUN_AGENT, env: isolationEnv });
    return {
      cwd,
      args: [
        ...["run", "--format=json", "--print-logs", `--agent=${RUN_AGENT}`, `--session=${sessionId}`],
        ...isVersion1 ? ["--log-level=ERROR", `--dir=${cwd}`] : ["--log-level=error", "--standalone"],
        ...formatModelFlags(run, isVersion1),
      ],
      env: {
        ...isolationEnv,
        OPENCODE_CONFIG_CONTENT: JSON.stringify(createInlineConfig(run)),
      },
      files: {
        "plugin/index.js": RUN_PLUGIN,
        "plugin/policy.json": JSON.stringify(createRunPolicy(run)),
        "instructions.md": formatOpencodeInstructions(run),
      },
    };
  },
  createParser: createOpencodeParser,
};

/** opencode 1 takes the effort as `--variant`, and opencode 2 as a suffix of the model. */
function formatModelFlags(run: RunOptions, isVersion1: boolean): string[] {
  if (isVersion1 || !run.effort) return [...formatFlag("--model", run.model), ...formatFlag("--variant", run.effort)];
  const model = run.model ?? findDefaultModel(readUserConfigTexts(run));
  if (model) return formatFlag("--model", `${model.split("#")[0]}#${run.effort}`);
  throw new AppError(
    "bad_settings",
    `opencode 2 needs a model for the effort "${run.effort}". Give the agent --model.`,
  );
}

/** opencode resolves a relative path in the working directory, where the repository would supply the configuration. */
function requireAbsoluteConfigPaths({ env }: RunOptions): void {
  const name = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"].find((name) => env[name] && !isAbsolute(env[name]));
  if (!name) return;
  throw new AppError(
    "bad_settings",
    `${name} is the relative path "${env[name]}". Set it to an absolute path, and run "mcpmessage agent renew".`,
  );
}

/** Returns the user's OPENCODE_CONFIG_CONTENT with the run's settings added. */
function createInlineConfig({ env, scratchDirectory }: RunOptions): object {
  const userConfig = new SettingsFile("OPENCODE_CONFIG_CONTENT", env.OPENCODE_CONFIG_CONTENT ?? "");
  const appendItem = (key: string, item: string): unknown[] => [userConfig.get([key]) ?? [], item].flat();
  return {
    ...userConfig.get([]) as object,
    permission: { "*": "deny" },
    agent: { [RUN_AGENT]: { mode: "primary", permission: { "*": "deny" } } },
    plugin: appendItem("plugin", pathToFileURL(join(scratchDirectory, "plugin")).href),
    instructions: appendItem("instructions", join(scratchDirectory, "instructions.md")),
    // Formatters and language servers would execute programs that the repository controls.
    formatter: false,
    lsp: false,
    snapshot: false,
    share: "disabled",
  };
}

function createRunPolicy(run: RunOptions): RunPolicy {
  const { server, workspace } = run;
  const directory = Deno.realPathSync(run.workingDirectory);
  const resolvePaths = (paths: readonly string[]): string[] =>
    paths.map((path) => isAbsolute(path) ? path : join(directory, path)).map((path) => findRealPath(path) ?? path);
  const tools = ["glob", "grep", ...MAIL_TOOLS, ...run.edits ? ["edit"] : []];
  return {
    agent: RUN_AGENT,
    directory,
    permission: {
      "*": "deny",
      ...Object.fromEntries(tools.map((tool) => [tool, "allow"])),
      // By default opencode requests approval to read `.env` files, even if git tracks them.
      "read": { "*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow" },
    },
    unreadablePaths: resolvePaths([...workspace.credentialFiles, ...run.hiddenPaths]),
    unwritablePaths: resolvePaths([
      ...workspace.guardedPaths,
      ...workspace.gitDirectories,
      ...listUserConfigFiles(run),
    ]),
    unwritableNames: [...PROTECTED_FILE_NAMES, "node_modules"],
    instructionNames: INSTRUCTION_FILE_NAMES,
    serverName: SERVER_NAME,
    server: { type: "local", command: [server.command, ...server.args], environment: server.env, cwd: directory },
    timeoutMs: run.waitSeconds * 1000,
    launchedAt: Date.now(),
  };
}
