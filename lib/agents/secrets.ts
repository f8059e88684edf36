/** Identifies the secrets among an agent's variables, and removes them from text. */
import type { Environment } from "../util/environment.ts";

const CREDENTIAL_WORD = "(?:key|token|secret|passw(?:or)?d|passphrase|credentials?|authorization|cookie)";
const SECRET_NAME = /KEY|TOKEN(?!S)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|HEADERS|(^|_)(PAT|AUTH)$/i;
/** Names of variables that locate or select something, even if they also match `SECRET_NAME`. */
const SETTING_NAME = /_(FILE|PATH|DIR|URL|MODEL|REGION|PROFILE|PROJECT|MS)$|^GOOGLE_APPLICATION_CREDENTIALS$/i;
/** The value of an `--env` variable counts as a secret under any name if it has the form of a generated token. */
const GENERATED_TOKEN = /^(?=.*\d)(?=.*[a-z])\w[\w+=.:-]{15,}$/i;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/g;
/** The value of an HTTP header, or of a secret's key in JSON, without its authorization scheme. */
const EMBEDDED_SECRET = /(?:key|token|secret|password|authorization)"?\s*[:=]\s*"?(?:bearer |basic )?([^\s",{]+)/gi;
/** A credential in a command line, after the name of a variable, header or option, or after `user:` in `curl -u`. */
const INLINE_CREDENTIAL = new RegExp(
  String.raw`((?:${CREDENTIAL_WORD}["']?\s*[:=]\s*|--[\w-]*${CREDENTIAL_WORD}\s+|(?:-u|--user)\s+["']?[^\s:]+:))` +
    String.raw`(?:"[^"]*"?|'[^']*'?|(?:bearer |basic |token )?[^\s"'&;]+)`,
  "gi",
);
/** A shorter value, such as the placeholder key of a local model, would also match ordinary words. */
const MIN_SECRET_LENGTH = 8;

export interface SecretSource {
  readonly env: Environment;
  readonly explicitVariables?: readonly string[];
}

/** Returns the names of the variables that hold or contain a secret. */
export function listSecretNames(source: SecretSource): string[] {
  return Object.keys(source.env).filter((name) => listSecretValues(name, source).length > 0);
}

/** Replaces each secret in `text` with `$NAME`, where NAME is its variable. */
export function redactSecrets(text: string, source: SecretSource): string {
  return Object.keys(source.env)
    .flatMap((name) => listSecretValues(name, source).map((value) => ({ name, value })))
    .filter(({ value }) => value.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.value.length - a.value.length)
    .reduce((redacted, { name, value }) => redacted.replaceAll(value, () => `$${name}`), text);
}

/** Replaces with `***` the credentials that `text` itself identifies as such, whatever their origin. */
export function redactInlineCredentials(text: string): string {
  return text.replace(URL_PASSWORD, (match, password) => `${match.slice(0, -password.length - 1)}***@`)
    .replace(INLINE_CREDENTIAL, "$1***");
}

/** Returns a copy of the JSON value `value`, with `redactSecrets` applied to each string value in it. */
export function redactJsonSecrets<T>(value: T, source: SecretSource): T {
  return JSON.parse(
    JSON.stringify(value),
    (_key, item) => typeof item === "string" ? redactSecrets(item, source) : item,
  );
}

function listSecretValues(name: string, { env, explicitVariables = [] }: SecretSource): string[] {
  const value = env[name]?.trim() ?? "";
  const parts = [...value.matchAll(URL_PASSWORD), ...value.matchAll(EMBEDDED_SECRET)].map(([, part]) => part);
  const isSecret = SECRET_NAME.test(name) || (explicitVariables.includes(name) && GENERATED_TOKEN.test(value));
  if (!isSecret || SETTING_NAME.test(name)) return parts;
  return [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value), ...parts];
}
