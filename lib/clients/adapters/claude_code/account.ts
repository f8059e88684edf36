/** Detects Claude Code's model provider and paying account, and lists the environment variables that they require. */
import type { Environment } from "../../../util/environment.ts";
import { getClaudeCodeStatePath } from "./client_adapter.ts";
import type { BillingAccount, ClientConfiguration } from "../../run_adapter.ts";

const API_KEY = "ANTHROPIC_API_KEY";
/** Settings whose value is a command line that prints or renews a credential. */
export const CREDENTIAL_HELPERS = ["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"];

export const CLAUDE_CODE_VARIABLES = new RegExp(
  "^(ANTHROPIC_\\w+|CLAUDE_(SECURESTORAGE_)?CONFIG_DIR|API_TIMEOUT_MS|MAX_THINKING_TOKENS|DISABLE_PROMPT_CACHING\\w*|" +
    "CLAUDE_CODE_(OAUTH_TOKEN|USE_\\w+|SKIP_\\w+_AUTH|DISABLE_\\w+|CLIENT_(CERT|KEY\\w*)|CERT_STORE|EXTRA_BODY|" +
    "API_KEY_HELPER_TTL_MS|MAX_OUTPUT_TOKENS|EFFORT_LEVEL|PROXY_RESOLVES_HOSTS|GIT_BASH_PATH))$",
);

/** Each provider is selected by `CLAUDE_CODE_USE_` followed by one of its `selectors`. */
const CLOUD_PROVIDERS = [
  { selectors: ["BEDROCK", "MANTLE", "ANTHROPIC_AWS"], account: "your AWS account", variables: /^AWS_/ },
  {
    selectors: ["VERTEX", "ANTHROPIC_GOOGLE_CLOUD"],
    account: "your Google Cloud project",
    variables: /^(CLOUD_ML_REGION$|VERTEX_REGION_|CLOUDSDK_|GCLOUD_PROJECT$|GOOGLE_(CLOUD_|APPLICATION_CREDENTIALS$))/,
  },
  {
    selectors: ["FOUNDRY"],
    account: "your Azure subscription",
    variables: /^(AZURE_(CLIENT_\w+|TENANT_ID|AUTHORITY_HOST|CONFIG_DIR|\w*TOKEN_\w+)|(IDENTITY|MSI)_\w+)$/,
  },
];

/** Returns the variables of the selected cloud provider, and those that a credential helper's command line expands. */
export function listClaudeCodeProviderVariables(configuration: ClientConfiguration): string[] {
  const provider = findCloudProvider(configuration);
  const helpers = CREDENTIAL_HELPERS.map((name) => readClaudeCodeSetting(configuration, name) ?? "").join("\n");
  return [
    ...Object.keys(configuration.env).filter((name) => provider?.variables.test(name)),
    ...helpers.match(/(?<=\$\{?)\w+/g) ?? [],
  ];
}

/** Follows Claude Code's credential precedence, except that a login takes precedence over a shell API key. */
export function getClaudeCodeBillingAccount(
  configuration: ClientConfiguration,
  explicitVariables: readonly string[],
): BillingAccount {
  const login = findLogin(configuration);
  const isKeyIgnored = login !== undefined && !explicitVariables.includes(API_KEY);
  const env = getEffectiveEnvironment(configuration, isKeyIgnored ? { [API_KEY]: undefined } : {});
  const description = findCloudProvider(configuration)?.account ||
    env.ANTHROPIC_AUTH_TOKEN && "the account of the token in ANTHROPIC_AUTH_TOKEN" ||
    env[API_KEY] && `the API key in ${API_KEY}, per token` ||
    Boolean(readClaudeCodeSetting(configuration, "apiKeyHelper")) && "the API key from your apiKeyHelper, per token" ||
    login ||
    "the account with which you log in to Claude Code";
  return { description, overridingVariables: login ? [API_KEY] : [] };
}

export function readClaudeCodeSetting(
  { readSetting, settingsDirectory }: ClientConfiguration,
  ...path: string[]
): unknown {
  return readSetting(`${settingsDirectory}/settings.json`, path);
}

function findLogin(configuration: ClientConfiguration): string | undefined {
  const { home, env, settingsDirectory, readSetting } = configuration;
  const subscription = "your Claude subscription";
  const credentialsFile = `${env.CLAUDE_SECURESTORAGE_CONFIG_DIR || settingsDirectory}/.credentials.json`;
  if (getEffectiveEnvironment(configuration).CLAUDE_CODE_OAUTH_TOKEN) return subscription;
  if (readSetting(credentialsFile, ["claudeAiOauth"])) return subscription;
  // On macOS the tokens are in the keychain, and only the account's profile is in a file.
  const account = readSetting(getClaudeCodeStatePath(home, env), ["oauthAccount"]) as
    | { billingType?: string }
    | undefined;
  if (!account) return undefined;
  const isConsole = readSetting(getClaudeCodeStatePath(home, env), ["primaryApiKey"]) ||
    account.billingType?.includes("subscription") === false;
  return isConsole ? "the Anthropic account that Claude Code is logged in to" : subscription;
}

function findCloudProvider(configuration: ClientConfiguration): typeof CLOUD_PROVIDERS[number] | undefined {
  const env = getEffectiveEnvironment(configuration);
  const isSelected = (selector: string) => /^(1|true|yes|on)$/i.test(env[`CLAUDE_CODE_USE_${selector}`] ?? "");
  return CLOUD_PROVIDERS.find(({ selectors }) => selectors.some(isSelected));
}

/** The `env` table of the user's settings overrides the shell's variables. */
function getEffectiveEnvironment(configuration: ClientConfiguration, shellOverrides: Environment = {}): Environment {
  return { ...configuration.env, ...shellOverrides, ...readClaudeCodeSetting(configuration, "env") as Environment };
}
