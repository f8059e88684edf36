/** Reads the user's opencode configuration: the provider, its required environment variables, and the logins. */
import { existsSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { parse } from "jsonc-parser";
import type { BillingAccount, ClientConfiguration, InstalledClient } from "../../run_adapter.ts";

export const CONFIG_FILE_NAMES = ["opencode.json", "opencode.jsonc"] as const;

/** Prevents opencode from loading the project's configuration, detecting the repository and writing to .git. */
export const PROJECT_ISOLATION_ENV = { OPENCODE_DISABLE_PROJECT_CONFIG: "1", GIT_DIR: devNull } as const;

/** Cloud credentials that other programs also use. A run inherits them only if it may use their provider. */
const CLOUD_PROVIDER_VARIABLES: Readonly<Record<string, RegExp>> = {
  "amazon-bedrock": /^AWS_/,
  "google-vertex":
    /^(GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_|VERTEX_)|VERTEX_|GCP_PROJECT|GCLOUD_PROJECT|CLOUDSDK_CONFIG)/,
  "azure": /^AZURE_/,
  "cloudflare": /^CLOUDFLARE_/,
};
/**
 * Token variables that shells commonly export for other purposes. A run inherits a token only if the configuration
 * references its provider.
 */
const TOKEN_VARIABLES = { "github-copilot": "GITHUB_TOKEN", "gitlab": "GITLAB_TOKEN", "huggingface": "HF_TOKEN" };

interface UserConfig {
  readonly model?: unknown;
  readonly provider?: Readonly<Record<string, { readonly env?: readonly string[] }>>;
  readonly providers?: UserConfig["provider"];
}

/** Returns the paths of the user's configuration files, lowest precedence first. They may not exist. */
export function listUserConfigFiles({ env, home, settingsDirectory }: ClientConfiguration): string[] {
  const listFiles = (directory: string): string[] => CONFIG_FILE_NAMES.map((name) => join(directory, name));
  return [
    join(settingsDirectory, "config.json"),
    ...listFiles(settingsDirectory),
    ...env.OPENCODE_CONFIG ? [env.OPENCODE_CONFIG] : [],
    ...listFiles(join(home, ".opencode")),
    ...env.OPENCODE_CONFIG_DIR ? listFiles(env.OPENCODE_CONFIG_DIR) : [],
  ];
}

export function readUserConfigTexts(configuration: ClientConfiguration): string[] {
  const files = listUserConfigFiles(configuration).filter((file) => existsSync(file));
  return [...files.map((file) => Deno.readTextFileSync(file)), configuration.env.OPENCODE_CONFIG_CONTENT ?? ""];
}

function parseConfigs(texts: readonly string[]): UserConfig[] {
  return texts.map((text) => parse(text) ?? {});
}

/** Returns the configured default model, as "PROVIDER/MODEL". */
export function findDefaultModel(texts: readonly string[]): string | undefined {
  return parseConfigs(texts).map(({ model }) => model).findLast((model) => typeof model === "string");
}

function findProvider(texts: readonly string[]): string | undefined {
  return findDefaultModel(texts)?.split("/")[0];
}

function formatKeyVariable(provider: string): string {
  return `${provider.toUpperCase().replace(/\W/g, "_")}_API_KEY`;
}

/** Returns the variables that the configuration references, as `{env:NAME}` or in a provider's `env`. */
function listReferencedVariables(texts: readonly string[]): string[] {
  const providers = parseConfigs(texts).flatMap((config) => Object.values({ ...config.provider, ...config.providers }));
  return [
    ...texts.flatMap((text) => [...text.matchAll(/\{env:([^}]+)\}/g)].map(([, name]) => name)),
    ...providers.flatMap((provider) => provider?.env ?? []),
  ];
}

export function listOpencodeProviderVariables(configuration: ClientConfiguration): string[] {
  const texts = readUserConfigTexts(configuration);
  const provider = findProvider(texts);
  const isConfigured = (id: string): boolean => texts.some((text) => text.includes(`"${id}`));
  const patterns = Object.entries(CLOUD_PROVIDER_VARIABLES).filter(([id]) => !provider || isConfigured(id));
  return [
    ...listReferencedVariables(texts),
    ...provider ? [formatKeyVariable(provider)] : [],
    ...Object.keys(configuration.env).filter((name) => patterns.some(([, pattern]) => pattern.test(name))),
    ...Object.entries(TOKEN_VARIABLES).filter(([id]) => isConfigured(id)).map(([, name]) => name),
  ];
}

export async function getMajorVersion(client: InstalledClient): Promise<number> {
  return Number(/(\d+)\.\d+\.\d+/.exec(await client.runProgram(["--version"]))?.[1]);
}

/** Returns the providers for which `opencode auth login` has stored a credential. */
async function listLoginProviders(client: InstalledClient): Promise<string[]> {
  if (await getMajorVersion(client) === 1) {
    const dataDirectory = client.env.XDG_DATA_HOME || join(client.home, ".local/share");
    return Object.keys(client.readSetting(join(dataDirectory, "opencode/auth.json"), []) ?? {});
  }
  const output = await client.runProgram(["auth", "list", "--standalone", "--format=json"], PROJECT_ISOLATION_ENV);
  const providers: { id: string; connections: { type: string }[] }[] = JSON.parse(output);
  return providers.filter(({ connections }) => connections.some(({ type }) => type === "credential")).map(({ id }) =>
    id
  );
}

export async function getOpencodeBillingAccount(client: InstalledClient): Promise<BillingAccount> {
  const texts = readUserConfigTexts(client);
  const [provider, logins] = [findProvider(texts), await listLoginProviders(client)];
  const referenced = listReferencedVariables(texts);
  const overridingVariables = logins.map(formatKeyVariable).filter((name) => !referenced.includes(name));

  function describeAccount(): string {
    if (!provider) {
      const suffix = logins.length > 0 ? ` (opencode has a login for ${logins.join(", ")})` : "";
      return `your account at the provider of the model that opencode selects${suffix}`;
    }
    const variable = formatKeyVariable(provider);
    if (logins.includes(provider) && !referenced.includes(variable)) return `your opencode login for ${provider}`;
    return client.env[variable]
      ? `the key in ${variable}`
      : `the account that opencode is configured with for ${provider}`;
  }

  return { description: describeAccount(), overridingVariables };
}
