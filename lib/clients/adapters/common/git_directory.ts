/** Lets git run in a sandbox when the repository's config file is denied, which is otherwise a fatal error. */
import { basename, join } from "node:path";
import { containsGitCredential } from "../../../data/files/credential_files.ts";
import { createGitRunner, splitRecords } from "../../../data/files/git.ts";
import type { RunOptions } from "../../run_adapter.ts";

/** Matches the config keys of the repository's format, its worktree and its upstream branches. */
const COPIED_KEY = new RegExp(
  `^(${
    [
      "core\\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|sparsecheckout\\w*)",
      "extensions\\.(?!worktreeconfig)\\w+",
      "index\\.\\w+",
      "branch\\..+\\.(remote|merge)",
      "remote\\..+\\.(fetch|promisor)",
    ].join("|")
  })$`,
);

/**
 * Returns the shell variables that give git a copy of the configuration without credentials. Only GIT_COMMON_DIR
 * changes where git reads that file, so the copy is in a directory that links to the repository's other data.
 */
export async function prepareGitVariables(
  run: Pick<RunOptions, "workspace" | "workingDirectory" | "temporaryDirectory" | "env">,
): Promise<Record<string, string>> {
  const { gitDirectories, gitCredentialFiles } = run.workspace;
  const commonDirectory = gitDirectories.at(-1);
  const isConfigurationDenied = gitCredentialFiles.some((path) =>
    basename(path).startsWith("config") && gitDirectories.some((directory) => path.startsWith(join(directory, "/")))
  );
  const git = isConfigurationDenied ? await createGitRunner(run.workingDirectory, run.env) : undefined;
  if (!git || !commonDirectory) return {};
  const records = splitRecords(await git.readText(["config", "-z", "--list", "--show-scope"]));
  const settings = records.filter((_, index) => index % 2 === 1 && ["local", "worktree"].includes(records[index - 1]));

  // Create a new directory for each launch, because sandboxed commands could write to the previous directory.
  const directory = Deno.makeTempDirSync({ dir: Deno.realPathSync(run.temporaryDirectory), prefix: "git-" });
  for (const { name, isFile } of Deno.readDirSync(commonDirectory)) {
    const [source, target] = [join(commonDirectory, name), join(directory, name)];
    if (name === "shallow") Deno.copyFileSync(source, target);
    else if (!isFile && name !== "config") Deno.symlinkSync(source, target, { type: "junction" });
  }
  // Without `diff.ignoreSubmodules`, git spawns a subprocess in each submodule, with GIT_COMMON_DIR unset.
  const isSubmoduleDenied = gitCredentialFiles.some((path) => path.startsWith(join(commonDirectory, "modules/")));
  const lines = [
    ...settings.filter((setting) => COPIED_KEY.test(setting.split("\n")[0]) && !containsGitCredential(setting)),
    ...isSubmoduleDenied ? ["diff.ignoreSubmodules\ndirty"] : [],
  ].map(formatSetting);
  Deno.writeTextFileSync(join(directory, "config"), lines.join(""));
  return { GIT_COMMON_DIR: directory };
}

/** Formats `setting` ("KEY\nVALUE") as git config text. A missing value defaults to `true`. */
function formatSetting(setting: string): string {
  const [key, value = "true"] = setting.split("\n");
  const [section, ...subsection] = key.split(".");
  const name = subsection.pop();
  const header = subsection.length > 0 ? `${section} ${JSON.stringify(subsection.join("."))}` : section;
  return `[${header}]\n\t${name} = ${JSON.stringify(value)}\n`;
}
