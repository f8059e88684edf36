/** Detects Codex's model provider and paying account, and lists the environment variables that they require. */
import { readCodexSetting } from "./settings.ts";
import type { BillingAccount, ClientConfiguration, InstalledClient } from "../../run_adapter.ts";

/**
 * Variables that override a login, in order of precedence. Codex reads OPENAI_API_KEY only as a provider's `env_key`.
 */
const KEY_VARIABLES = ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"];
const BEDROCK_VARIABLE = /^AWS_/;
const GOOGLE_CLOUD_VARIABLE = /^(GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_\w+)|CLOUDSDK_\w+)$/;
const AZURE_VARIABLE = /^AZURE_/;

interface Provider {
  readonly id: string;
  readonly base_url?: string;
  readonly env_key?: string;
  readonly env_http_headers?: Readonly<Record<string, string>>;
  readonly requires_openai_auth?: boolean;
  readonly aws?: object;
}

/** Returns the names of the variables that the selected provider reads. */
export function listCodexProviderVariables(configuration: ClientConfiguration): string[] {
  const provider = getProvider(configuration);
  const { id, base_url = "", env_key, env_http_headers = {} } = provider;
  const patterns = [
    ...provider.aws || /bedrock/i.test(id) ? [BEDROCK_VARIABLE] : [],
    .../gcp|vertex|google/i.test(id) ? [GOOGLE_CLOUD_VARIABLE] : [],
    .../azure/i.test(id + base_url) ? [AZURE_VARIABLE] : [],
  ];
  const cloudNames = Object.keys(configuration.env).filter((name) => patterns.some((pattern) => pattern.test(name)));
  return [...env_key ? [env_key] : [], ...Object.values(env_http_headers), ...cloudNames];
}

export async function getCodexBillingAccount(
  client: InstalledClient,
  explicitVariables: readonly string[],
): Promise<BillingAccount> {
  const provider = getProvider(client);
  if (!usesOpenAiAuth(provider)) {
    const keySuffix = provider.env_key ? `, with the key in ${provider.env_key}` : "";
    return { description: `your account with Codex's provider "${provider.id}"${keySuffix}`, overridingVariables: [] };
  }
  const login = await findLoginDescription(client);
  const keyVariable = KEY_VARIABLES.find((name) => client.env[name] && (!login || explicitVariables.includes(name)));
  return {
    description: keyVariable
      ? `the OpenAI account of the key in ${keyVariable}`
      : login ?? 'no account: Codex is not logged in. Run "codex login"',
    overridingVariables: login ? [...KEY_VARIABLES, "OPENAI_API_KEY"] : [],
  };
}

/** Whether the run needs a login that is stored in the system's keyring instead of auth.json. */
export function usesKeyringLogin(configuration: ClientConfiguration): boolean {
  const store = readCodexSetting(configuration, "cli_auth_credentials_store");
  const isKeyring = store === "keyring" || (store === "auto" && !findFileLoginDescription(configuration));
  return isKeyring && usesOpenAiAuth(getProvider(configuration));
}

function getProvider(configuration: ClientConfiguration): Provider {
  const id = String(readCodexSetting(configuration, "model_provider") ?? "openai");
  return { ...Object(readCodexSetting(configuration, "model_providers", id)), id };
}

function usesOpenAiAuth({ id, requires_openai_auth, env_key }: Provider): boolean {
  return id === "openai" || (requires_openai_auth === true && !env_key);
}

async function findLoginDescription(client: InstalledClient): Promise<string | undefined> {
  if (!usesKeyringLogin(client)) return findFileLoginDescription(client);
  const withoutKeys = Object.fromEntries(KEY_VARIABLES.map((name) => [name, ""]));
  return await client.runProgram(["login", "status"], withoutKeys)
    .then(() => "the Codex login in your keyring", () => undefined);
}

function findFileLoginDescription({ settingsDirectory, readSetting }: ClientConfiguration): string | undefined {
  const { auth_mode, tokens, OPENAI_API_KEY } = Object(readSetting(`${settingsDirectory}/auth.json`, []));
  if (auth_mode ? auth_mode === "apikey" : OPENAI_API_KEY) return 'the OpenAI API key that "codex login" stored';
  if (tokens) return "your ChatGPT subscription";
  return auth_mode ? "your Codex login" : undefined;
}
