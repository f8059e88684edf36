import { SERVER_NAME } from "../../client_adapter.ts";
import {
  findLoginProblem,
  GEMINI_LOGIN_HINT,
  GEMINI_VARIABLES,
  getGeminiBillingAccount,
  usesCodeAssist,
} from "./account.ts";
import { prepareGeminiHome } from "./home.ts";
import { checkInstructionFiles, formatMissingInstructions } from "./instructions.ts";
import { createGeminiParser, type GeminiOutput } from "./output_parser.ts";
import { formatGeminiPolicy } from "./policy.ts";
import { readGeminiUsage } from "./recorded_usage.ts";
import { readGeminiTranscriptUsage } from "./transcript_usage.ts";
import { formatFlag, type RunAdapter } from "../../run_adapter.ts";

const RESPONSE_LOG = "responses.jsonl";
/** Gemini CLI expands each "@word" in a plain prompt, but appends a custom command's arguments unchanged. */
const PROMPT_COMMAND = "mcpmessage-task";

export const geminiRunAdapter: RunAdapter<GeminiOutput> = {
  vendor: "Google",
  variables: GEMINI_VARIABLES,
  getBillingAccount: getGeminiBillingAccount,
  loginStep: GEMINI_LOGIN_HINT,
  versions: { minimum: "0.39.1", upgradeCommand: "npm install -g @google/gemini-cli@latest" },
  findRunProblem: (client) => Promise.resolve(findLoginProblem(client)),
  buildLaunchSpec(run) {
    const { workingDirectory, model, resume, server, waitSeconds, scratchDirectory, prompt } = run;
    const policy = formatGeminiPolicy(run, checkInstructionFiles(run));
    const privateHome = prepareGeminiHome(run);
    const settings = {
      mcpServers: { [SERVER_NAME]: { ...server, timeout: waitSeconds * 1000 } },
      hooksConfig: { enabled: false },
      tools: { sandbox: false },
      context: {
        includeDirectories: [workingDirectory],
        loadMemoryFromIncludeDirectories: true,
        // The default value, which `checkInstructionFiles` assumes: imports are confined to the repository root.
        memoryBoundaryMarkers: [".git"],
      },
    };
    return {
      args: [
        ...["--output-format=stream-json", "--approval-mode=default", "--extensions=none"],
        ...[`--allowed-mcp-server-names=${SERVER_NAME}`, "--admin-policy=policy.toml"],
        // With `--record-responses`, Gemini CLI does not fetch the administrator settings of a Code Assist licence.
        ...formatFlag("--record-responses", usesCodeAssist(run) ? undefined : `${scratchDirectory}/${RESPONSE_LOG}`),
        ...formatFlag("--model", model),
        ...formatFlag("--resume", resume),
      ],
      // Gemini CLI runs only in a trusted directory and loads that directory's settings, so it must not start in the
      // repository.
      cwd: scratchDirectory,
      env: {
        GEMINI_CLI_TRUST_WORKSPACE: "true",
        // Without a login, the client's confirmation to open a browser would consume the prompt from stdin.
        NO_BROWSER: "true",
        ...privateHome && { GEMINI_CLI_HOME: privateHome },
      },
      input: `/${PROMPT_COMMAND} ${formatMissingInstructions(run)}${prompt}`,
      files: {
        ".gemini/settings.json": JSON.stringify(settings),
        [`.gemini/commands/${PROMPT_COMMAND}.toml`]: 'prompt = "Your task follows the command name."',
        "policy.toml": policy,
        [RESPONSE_LOG]: "",
      },
    };
  },
  createParser: ({ scratchDirectory }) =>
    createGeminiParser(() => Deno.readTextFileSync(`${scratchDirectory}/${RESPONSE_LOG}`)),
  readUsage(run, conversationId) {
    const logPath = `${run.scratchDirectory}/${RESPONSE_LOG}`;
    const { size, mtime } = Deno.statSync(logPath);
    // With a Code Assist licence the log stays empty, so its modification time is the time of the launch.
    return size > 0 ? readGeminiUsage(logPath) : readGeminiTranscriptUsage(run, conversationId, mtime!.getTime());
  },
};
