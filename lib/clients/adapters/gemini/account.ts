/** Detects Gemini CLI's authentication type and paying account. */
import { parseEnv } from "node:util";
import type { Environment } from "../../../util/environment.ts";
import { findRealPath } from "../../../util/git_repository.ts";
import type { BillingAccount, ClientConfiguration } from "../../run_adapter.ts";

const GOOGLE_LOGIN = "oauth-personal";
const CLOUD_CREDENTIALS = "compute-default-credentials";

export const GEMINI_VARIABLES = new RegExp(
  "^(GEMINI_(API_KEY\\w*|MODEL|DEFAULT_AUTH_TYPE|FORCE_\\w+_STORAGE|TELEMETRY_\\w+|" +
    "CLI_(HOME|CUSTOM_HEADERS|USE_COMPUTE_ADC))|CODE_ASSIST_\\w+|CLOUD_SHELL|CLOUDSDK_CONFIG|" +
    "GOOGLE_(API_KEY|CLOUD_\\w+|GENAI_\\w+|\\w+_BASE_URL|APPLICATION_CREDENTIALS))$",
);

export const GEMINI_LOGIN_HINT =
  'run "gemini" and select "Use Gemini API Key" under /auth (Vertex AI and a Code Assist ' +
  "licence also work; a personal Google login does not), set GEMINI_API_KEY to a key from " +
  'https://aistudio.google.com/apikey, and run "mcpmessage agent renew"';

/** Maps each authentication type to a description of its paying account. */
const ACCOUNTS: Readonly<Record<string, string>> = {
  [GOOGLE_LOGIN]: "the Gemini Code Assist licence of your Google login",
  [CLOUD_CREDENTIALS]: "your Google Cloud project",
  "vertex-ai": "your Google Cloud project (Vertex AI), per token",
  "gemini-api-key": "your Gemini API key, per token",
  "gateway": "the account of the gateway in GOOGLE_GEMINI_BASE_URL",
};

/** No environment variable overrides a login, because the authentication type in the settings takes precedence. */
export function getGeminiBillingAccount(configuration: ClientConfiguration): BillingAccount {
  const description = ACCOUNTS[findAuthType(configuration) ?? ""] ?? "the account that you set up in Gemini CLI";
  return { description, overridingVariables: [] };
}

export function findLoginProblem(configuration: ClientConfiguration): string | undefined {
  const authType = findAuthType(configuration);
  if (!authType) return `Gemini CLI has no login and no API key. The user has to ${GEMINI_LOGIN_HINT}.`;
  const env = getEffectiveEnvironment(configuration);
  if (authType !== GOOGLE_LOGIN || env.GOOGLE_CLOUD_PROJECT || env.GOOGLE_CLOUD_PROJECT_ID) return undefined;
  const address = configuration.readSetting(`${configuration.settingsDirectory}/google_accounts.json`, ["active"]);
  if (!/@(gmail|googlemail)\.com$/i.test(String(address))) return undefined;
  return `Gemini CLI has a personal Google login, which Google no longer serves. The user has to ${GEMINI_LOGIN_HINT}.`;
}

export function usesCodeAssist(configuration: ClientConfiguration): boolean {
  return [GOOGLE_LOGIN, CLOUD_CREDENTIALS].includes(findAuthType(configuration) ?? "");
}

function findAuthType(configuration: ClientConfiguration): string | undefined {
  const { readSetting, settingsDirectory } = configuration;
  const selectedType = readSetting(`${settingsDirectory}/settings.json`, ["security", "auth", "selectedType"]);
  if (selectedType) return String(selectedType);
  const env = getEffectiveEnvironment(configuration);
  if (env.GOOGLE_GENAI_USE_GCA === "true") return GOOGLE_LOGIN;
  if (env.GOOGLE_GENAI_USE_VERTEXAI === "true") return "vertex-ai";
  if (env.GOOGLE_GEMINI_BASE_URL) return "gateway";
  if (env.GEMINI_API_KEY) return "gemini-api-key";
  return [env.CLOUD_SHELL, env.GEMINI_CLI_USE_COMPUTE_ADC].includes("true") ? CLOUD_CREDENTIALS : undefined;
}

/** Merges the first existing user-level `.env` file into `env`, as Gemini CLI does. `env` takes precedence. */
function getEffectiveEnvironment({ home, env, settingsDirectory }: ClientConfiguration): Environment {
  const file = findRealPath(`${settingsDirectory}/.env`) ?? findRealPath(`${home}/.env`);
  return { ...file && Deno.statSync(file).isFile && parseEnv(Deno.readTextFileSync(file)), ...env };
}
