/** Recognizes files that hold credentials, by name and by content. */
import { basename } from "node:path";

const KEY_OR_ENV_FILE_NAME =
  /^\.env|\.env$|^id_(rsa|dsa|ecdsa|ed25519)(_sk)?$|\.(pem|key|p8|p12|pfx|ppk|jks|keystore)$/i;
const TEMPLATE_FILE_NAME = /\.(example|sample|template|dist)$/i;
/** Login files of package managers and other tools, and backups of `NAME.env`. */
const LOGIN_FILE_NAME = /^([._]netrc|\.(npmrc|pypirc|pgpass|git-credentials|dev\.vars))$|\.env\.(local|bak|old|orig)$/i;
/** A PEM, PGP, PuTTY or age key at the start of a line, or a PEM key in a JSON string as in a service account file. */
const PRIVATE_KEY =
  /(^|": ?")-----BEGIN [A-Z\d ]*PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)|^PuTTY-User-Key-File-\d|^AGE-SECRET-KEY-1/m;
/** A URL with a password, or an HTTP URL whose user name has the length of a token. */
const URL_CREDENTIAL = /:\/\/[^\s/:@]*:[^\s/]+@|https?:\/\/[^\s/@]{20,}@|[?&]\w*token=/i;
/** A git setting that holds a credential, and a credential helper that prints one. */
const GIT_CREDENTIAL_SETTING =
  /(^|\])[ \t]*(extraheader|[\w-]*(token|pass(word)?|secret|api-?key))[ \t]*=|^[ \t]*helper[ \t]*=.*password=/im;
/** A larger file is searched for a key only if it has the name of a PEM file. */
const MAX_KEY_FILE_BYTES = 32 * 1024;
const MAX_PEM_FILE_BYTES = 1024 * 1024;

export function isCredentialFileName(name: string): boolean {
  return (KEY_OR_ENV_FILE_NAME.test(name) && !TEMPLATE_FILE_NAME.test(name)) || LOGIN_FILE_NAME.test(name);
}

export function containsPrivateKey(text: string): boolean {
  return PRIVATE_KEY.test(text);
}

/** `text` is the content of a file in a git directory. */
export function containsGitCredential(text: string): boolean {
  return URL_CREDENTIAL.test(text) || GIT_CREDENTIAL_SETTING.test(text);
}

/** Whether the regular file at `path` has a credential file's name or contains a private key. */
export function isCredentialFile(path: string): boolean {
  if (!isCredentialFileName(basename(path))) return containsPrivateKey(readSmallFile(path, MAX_KEY_FILE_BYTES));
  // A toolchain needs its certificate bundles, such as cacert.pem in a Python virtual environment.
  const pemText = /\.pem$/i.test(path) ? readSmallFile(path, MAX_PEM_FILE_BYTES) : "";
  return !pemText.includes("-----BEGIN CERTIFICATE-----") || pemText.includes("PRIVATE KEY");
}

/** Returns "" for a file that is too large, or that this account, and so a run, cannot read. */
export function readSmallFile(path: string, maxBytes: number): string {
  try {
    return Deno.statSync(path).size <= maxBytes ? Deno.readTextFileSync(path) : "";
  } catch {
    return "";
  }
}
