// Decides by its path whether an untracked file may hold credentials.
import { isCredentialFileName } from "./credential_files.ts";

/** Hidden files and directories that projects commit by convention. */
const PROJECT_DOTFILE = new RegExp(
  `^\\.(${
    [
      "github|gitlab|gitea|forgejo|circleci|buildkite|husky|changeset|devcontainer|storybook",
      "gitattributes|gitkeep|keep|editorconfig|mailmap|[a-z]*ignore",
      "nvmrc|tool-versions|[a-z]+-version|clang-(format|tidy)",
      "(eslint|prettier|stylelint|babel|swc|browserslist|mocha)rc(\\.\\w+)?",
      "(gitlab-ci|pre-commit-config|golangci|rubocop|readthedocs)\\.ya?ml",
    ].join("|")
  })$`,
);
/** Where tools keep a user's keys beside a project's shared settings, such as `.claude/settings.local.json`. */
const PRIVATE_SETTINGS_NAME =
  /^(secrets?|credentials?|tokens?|passwords?|keys?|auth|mcp|sftp)(\.\w+)?$|[._-](local|secrets?|credentials?)\.(json|toml)$|\.local(\.\w+)?$/i;

/** Returns the hidden directories that contain `path`, outermost first: `a/.b/c/d` gives `a/.b`. */
export function listHiddenDirectories(path: string): string[] {
  return Array.from(path.matchAll(/(?<=^|\/)\.[^/]*(?=\/)/g), (match) => path.slice(0, match.index + match[0].length));
}

/** `trackedDirectories` holds the hidden directories that contain a tracked file. */
export function isSensitivePath(path: string, trackedDirectories: ReadonlySet<string>): boolean {
  const name = getBaseName(path);
  if (isCredentialFileName(name) || (name.startsWith(".") && !PROJECT_DOTFILE.test(name))) return true;
  return listHiddenDirectories(path).some((directory) =>
    PRIVATE_SETTINGS_NAME.test(name) ||
    !(trackedDirectories.has(directory) || PROJECT_DOTFILE.test(getBaseName(directory)))
  );
}

function getBaseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
