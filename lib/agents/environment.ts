/**
 * Captures a run's environment from the user's shell when the agent is added. A chat's environment is unsuitable: it
 * can contain the chat's socket, session id or variables set by a repository, and lacks the keys that the client
 * withholds from MCP servers.
 */
import { resolve } from "node:path";
import type { ClientConfiguration } from "../clients/run_adapter.ts";
import { SettingsFile } from "../clients/settings/settings_file.ts";
import type { Environment } from "../util/environment.ts";
import type { AgentClient } from "./definitions.ts";
import { getStableSearchPath } from "./search_path.ts";

const CERTIFICATE_PATHS = "(NIX_)?SSL_CERT_FILE|NODE_EXTRA_CA_CERTS|(AWS|CURL|REQUESTS)_CA_BUNDLE|DENO_CERT";
/** The variables that every client gets. */
const COMMON_VARIABLE_PATTERN = new RegExp(
  `^(${
    [
      // POSIX and Windows.
      "PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\\w+|TZ|TMPDIR|XDG_\\w+_(HOME|DIRS?)|DBUS_SESSION_BUS_ADDRESS",
      "PATHEXT|COMSPEC|SYSTEMROOT|SYSTEMDRIVE|WINDIR|TE?MP|USERPROFILE|USERNAME|(LOCAL)?APPDATA|PROGRAM(DATA|FILES.*)",
      // Version managers, whose shims start the client or Node.js.
      "DENO_DIR|(VOLTA|PNPM|PROTO)_HOME|(ASDF|MISE)_(\\w+_)?(DIR|VERSION)|(NVM|FNM)_DIR|NODENV_(ROOT|VERSION)",
      "BUN_INSTALL|NIX_LD(_LIBRARY_PATH)?",
      // Proxies and certificates.
      `(HTTPS?|ALL|NO|GRPC)_PROXY|NODE_USE_(ENV_PROXY|SYSTEM_CA)|SSL_CERT_DIR|DENO_TLS_CA_STORE|${CERTIFICATE_PATHS}`,
      "NODE_OPTIONS|NODE_TLS_REJECT_UNAUTHORIZED",
      // Opt-outs from telemetry and updates.
      "DO_NOT_TRACK|OTEL_SDK_DISABLED|\\w+_TELEMETRY_(DISABLED|OPT_?OUT)",
      "(\\w+_)?(DISABLE|NO)_\\w*(TELEMETRY|ANALYTICS|UPDATE|ERROR_REPORTING|NONESSENTIAL_TRAFFIC)\\w*",
    ].join("|")
  })$`,
  "i",
);
const CERTIFICATE_PATH_VARIABLE = new RegExp(`^(${CERTIFICATE_PATHS})$`, "i");
/** The network flags in NODE_OPTIONS. Others, such as an editor's `--require`, belong to one terminal. */
const NODE_NETWORK_FLAG = /--(use-(system-ca|openssl-ca|env-proxy)|dns-result-order=\S+)/g;

/** Returns the variables of `env` that the client needs, and those in `extraNames`. */
export function captureEnvironment(
  client: AgentClient,
  home: string,
  env: Environment,
  extraNames: readonly string[] = [],
): Record<string, string> {
  const { runAdapter } = client;
  const names = [...extraNames, ...runAdapter.listExtraVariables?.(getClientConfiguration(client, home, env)) ?? []];
  const captured: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) {
    if (!value || !(COMMON_VARIABLE_PATTERN.test(name) || runAdapter.variables.test(name) || names.includes(name))) {
      continue;
    }
    const stableValue = name === "NODE_OPTIONS" && !names.includes(name)
      ? value.match(NODE_NETWORK_FLAG)?.join(" ")
      : getStableValue(name, value, env);
    if (stableValue) captured[name] = stableValue;
  }
  return captured;
}

export function getClientConfiguration(
  client: AgentClient,
  home: string,
  env: Environment,
): ClientConfiguration {
  return {
    home,
    env,
    settingsDirectory: client.getSettingsDirectory(home, env),
    readSetting: (file, path) => new SettingsFile(file).get(path),
  };
}

/** Returns `value` in a form that stays valid in another directory and after this shell has exited. */
function getStableValue(name: string, value: string, env: Environment): string {
  if (name.toUpperCase() === "PATH") return getStableSearchPath(value, env);
  return CERTIFICATE_PATH_VARIABLE.test(name) ? resolve(value) : value;
}
