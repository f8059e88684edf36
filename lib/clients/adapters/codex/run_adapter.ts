import { delimiter } from "node:path";
import { AppError } from "../../../util/app_error.ts";
import { SERVER_NAME } from "../../client_adapter.ts";
import { getCodexBillingAccount, listCodexProviderVariables } from "./account.ts";
import { prepareGitVariables } from "../common/git_directory.ts";
import { prepareCodexHome } from "./home.ts";
import { formatCodexInstructions, listAncestorDirectories } from "./instructions.ts";
import { type CodexOutput, createCodexParser } from "./output_parser.ts";
import { listPathDirectories } from "../common/sandbox_paths.ts";
import { buildRunRules, buildSystemRules } from "./permissions.ts";
import { readCodexUsage } from "./rollout_usage.ts";
import { buildSandboxSettings, buildShellSettings, findSandboxProblem } from "./sandbox.ts";
import { formatConfigOverrides } from "./settings.ts";
import { formatFlag, type RunAdapter, type RunLaunchSpec, type RunOptions } from "../../run_adapter.ts";

/** Codex would merge the run's server with a user's server of the same name. */
const RUN_SERVER_NAME = `${SERVER_NAME}_agent`;
const SERVER_STARTUP_TIMEOUT_SECONDS = 120;
/** Features that act outside the sandbox, start work that is exempt from run limits, or expose other user data. */
const DISABLED_FEATURES = [
  "plugins",
  "apps",
  "hooks",
  "multi_agent",
  "multi_agent_v2",
  "goals",
  "memories",
  "shell_snapshot",
  "computer_use",
  "browser_use",
  "image_generation",
];

export const codexRunAdapter: RunAdapter<CodexOutput> = {
  vendor: "OpenAI",
  variables: /^(OPENAI_\w+|CODEX_(HOME|API_KEY|ACCESS_TOKEN|CA_CERTIFICATE|OSS_\w+))$/,
  listExtraVariables: listCodexProviderVariables,
  getBillingAccount: getCodexBillingAccount,
  loginStep: 'run "codex login"',
  efforts: ["none", "minimal", "low", "medium", "high", "xhigh", "max"],
  // Codex's shell can read /etc, the toolchain and the git history, and on Windows all paths outside the home
  // directory.
  readsAnywhere: true,
  // The Linux sandbox of Codex 0.160 fails to start if more than one file is denied.
  versions: { minimum: "0.162.0", upgradeCommand: "npm install -g @openai/codex@latest" },
  findRunProblem: (client) =>
    findSandboxProblem(client, buildSandboxSettings({ ...buildSystemRules(client), ":workspace_roots": "read" })),
  buildLaunchSpec: buildCodexLaunchSpec,
  createParser: () => createCodexParser(),
  readUsage: readCodexUsage,
};

async function buildCodexLaunchSpec(run: RunOptions): Promise<RunLaunchSpec> {
  const codexHome = prepareCodexHome(run);
  const env = codexHome ? { CODEX_HOME: codexHome } : {};
  const baseSettings = {
    // Codex reads no settings from an untrusted project.
    projects: Object.fromEntries(
      listAncestorDirectories(run.workingDirectory).map((path) => [path, { trust_level: "untrusted" }]),
    ),
    features: Object.fromEntries(DISABLED_FEATURES.map((feature) => [feature, false])),
    ...codexHome && { sqlite_home: codexHome },
  };
  const sandboxSettings = {
    ...baseSettings,
    ...buildSandboxSettings(await buildRunRules(run)),
    ...buildShellSettings(Deno.realPathSync(run.temporaryDirectory), await prepareGitVariables(run)),
  };
  const [serverList, sandboxProblem] = await Promise.all([
    run.runProgram([...formatConfigOverrides(baseSettings), "mcp", "list", "--json"], env),
    findSandboxProblem(run, sandboxSettings, env),
  ]);
  if (sandboxProblem) throw new AppError("bad_settings", sandboxProblem);
  const settings = {
    ...sandboxSettings,
    ...run.effort && { model_reasoning_effort: run.effort },
    approval_policy: "never",
    agents: { enabled: false },
    // Bundled skills are unreadable in the sandbox.
    skills: { bundled: { enabled: false } },
    notify: [],
    // Uploading analytics delays Codex's exit by several seconds when offline.
    analytics: { enabled: false },
    web_search: "disabled",
    mcp_servers: buildServerSettings(run, parseServerList(serverList)),
  };
  return {
    args: [
      // A user's allow rule would run a command outside the sandbox.
      ...["exec", "--json", "--skip-git-repo-check", "--ignore-rules", ...formatConfigOverrides(settings)],
      ...formatFlag("--model", run.model),
      ...run.resume ? ["resume", run.resume, "-"] : ["-"],
    ],
    env: { ...env, ...run.env.PATH && { PATH: listPathDirectories(run.env).join(delimiter) } },
    input: formatCodexInstructions(run) + run.prompt,
  };
}

function parseServerList(output: string): { name: string }[] {
  try {
    return JSON.parse(output);
  } catch (cause) {
    throw new AppError("bad_settings", '"codex mcp list --json" printed no JSON. Run it to see the cause.', { cause });
  }
}

function buildServerSettings({ server, waitSeconds }: RunOptions, userServers: readonly { name: string }[]): object {
  return {
    ...Object.fromEntries(userServers.map(({ name }) => [name, { enabled: false }])),
    [RUN_SERVER_NAME]: {
      ...server,
      enabled: true,
      // Without `required`, Codex omits an MCP server whose startup takes longer than about 1 s.
      required: true,
      startup_timeout_sec: SERVER_STARTUP_TIMEOUT_SECONDS,
      tool_timeout_sec: waitSeconds,
      default_tools_approval_mode: "approve",
    },
  };
}
