/** Finds the user settings that disable the server or its hooks. */
import type { BlockingSetting, ClientAdapter, SettingCondition } from "../client_adapter.ts";
import { createFailureDiagnostic, createWarningDiagnostic, type Diagnostic } from "../diagnostic.ts";
import type { UserEnvironment } from "./install.ts";
import { listMatchingSettings } from "./lookup.ts";

const EFFECT_DESCRIPTIONS: Record<BlockingSetting["blockedFeature"], string> = {
  server: "the server is not started",
  serverThere: "the server is not started in that directory",
  tools: "a chat lacks tools for mail",
  hooks: "hooks for mail do not run",
  hooksAtTimes: "hooks for mail may not run",
  waking: "idle chats are not woken",
};

/** `project` is a directory whose project-level settings are also checked. */
export function checkBlockingSettings(
  client: ClientAdapter,
  { home, env }: UserEnvironment,
  project: string,
): Diagnostic[] {
  return (client.listBlockingSettings?.(home, env, project) ?? []).flatMap((blockingSetting) =>
    listMatchingSettings(blockingSetting).map(({ keyPath, value }) => {
      const text = `With ${formatSetting(keyPath, value)} in ${blockingSetting.file}, ${
        EFFECT_DESCRIPTIONS[blockingSetting.blockedFeature]
      }. Change that.`;
      return blockingSetting.blockedFeature === "server"
        ? createFailureDiagnostic(text)
        : createWarningDiagnostic(text);
    })
  );
}

function formatSetting(keyPath: SettingCondition["keyPath"], value: unknown): string {
  return typeof value === "object" ? `the entries of ${keyPath.join(".")}` : `${keyPath.join(".")}: ${value}`;
}
