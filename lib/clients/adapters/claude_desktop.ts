import type { Environment } from "../../util/environment.ts";
import type { ClientAdapter } from "../client_adapter.ts";
import { createServerSetting } from "../settings/builders.ts";

export const claudeDesktopAdapter: ClientAdapter = {
  id: "claude-desktop",
  title: "Claude Desktop",
  // Cowork and Code sessions use the `local-agent-mode-` prefix.
  mcpName: /^(claude-ai$|local-agent-mode-)/,
  wakes: false,
  nextStep: "Quit Claude Desktop and open it again. It asks before the first use of each tool.",
  getTraits: () => ({ isSharedServer: true }),
  getSettingsDirectory(home, env) {
    if (Deno.build.os === "darwin") return `${home}/Library/Application Support/Claude`;
    if (Deno.build.os === "windows") return getWindowsSettingsDirectory(home, env);
    return `${env.XDG_CONFIG_HOME || `${home}/.config`}/Claude`;
  },
  buildSettings(installation, home, env) {
    return [createServerSetting(`${this.getSettingsDirectory(home, env)}/claude_desktop_config.json`, installation)];
  },
  createHandshake: () => ({ name: "claude-ai" }),
  hidesApprovals: true,
};

/** An MSIX installation reads only its own virtualized copy of the default settings directory. */
function getWindowsSettingsDirectory(home: string, env: Environment): string {
  const { existsSync, readdirSync } = process.getBuiltinModule("node:fs");
  const packages = `${env.LOCALAPPDATA || `${home}/AppData/Local`}/Packages`;
  const copies = (existsSync(packages) ? readdirSync(packages) : []).filter((name) => name.startsWith("Claude_"))
    .map((name) => `${packages}/${name}/LocalCache/Roaming/Claude`);
  const usual = `${env.APPDATA || `${home}/AppData/Roaming`}/Claude`;
  // An MSIX installation uses the default directory if that directory already exists.
  return [...copies, usual].find(existsSync) ?? copies[0] ?? usual;
}
