/** Checks that `setup` can write a client's settings files. */
import type { SettingsChange } from "../../clients/settings/install.ts";
import { canReplaceFile } from "../../clients/settings/file_access.ts";
import { SettingsFile } from "../../clients/settings/settings_file.ts";
import { addSetting } from "../../clients/settings/merge.ts";
import { AppError } from "../../util/app_error.ts";

/** Throws before anything is written if a file is read-only. The error describes the manual edit for each such file. */
export function assertSettingsWritable(changes: readonly SettingsChange[]): void {
  const steps = changes.filter(({ file }) => !canReplaceFile(file.path)).map(
    ({ file, settings, isRemoval }) => {
      const entries = new SettingsFile(file.path, "");
      for (const setting of isRemoval ? [] : settings) addSetting(entries, setting);
      return entries.isModified
        ? `${file.path} is read-only. Add this to it by hand, in place of any such entries for mcpmessage:\n\n${entries.text}`
        : `${file.path} is read-only. Take mcpmessage's entries out of it by hand.`;
    },
  );
  if (steps.length === 0) return;
  const lines = ["Nothing was changed for this client.", ...steps, "Then run this command again, for the other files."];
  throw new AppError("bad_settings", lines.join("\n  "));
}
