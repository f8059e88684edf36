import assert from "node:assert/strict";
import { FILE_MODE, LINK_MODE } from "../../../lib/agents/worktree/change.ts";
import { findGuardedPaths } from "../../../lib/agents/worktree/guarded_paths.ts";
import { PROTECTED_FILE_NAMES } from "../../../lib/clients/run_adapter.ts";
import { testCheckout, writeFiles } from "./fixture.ts";

function findReason(path, mode = FILE_MODE, text = "") {
  const files = [{ path, after: { mode, content: new TextEncoder().encode(text) } }];
  return findGuardedPaths({ files, configuredGuards: [{ path: "tools/Hooks", reason: "a git hook" }] })[0]?.reason;
}

Deno.test("a path that runs outside a sandbox is guarded in any spelling", () => {
  const table = [
    [/git directory/, [
      "a/.git",
      "a/.git/config",
      "a/.GIT/hooks/x",
      "a/.git./x",
      "a/GIT~1/x",
      "a/.g\u200cit/x",
      "a\\.git\\x",
    ]],
    [/git hook/, [".husky/pre-commit", "lefthook.yml", ".lefthook-local.toml", ".pre-commit-config.yaml"]],
    [/git hook/, ["tools/hooks/pre-push", "TOOLS/hooks", "tools"]],
    [/shell/, [".envrc", "app/.ENVRC", ".envrc::$DATA", "mise.toml"]],
    [/editor/, [".vscode/tasks.json", "a/.VSCode/Settings.json", ".vscode", ".idea/runConfigurations/a.xml"]],
    [/editor/, [".zed/tasks.json", ".devcontainer/devcontainer.json", "app.code-workspace"]],
    [/AI client/, [...PROTECTED_FILE_NAMES.slice(1), ".github/hooks/a.json", ".agents/hooks.json", "a/.Claude/x"]],
    [/ignored files/, [".worktreeinclude"]],
  ];
  for (const [reason, paths] of table) for (const path of paths) assert.match(findReason(path) ?? "", reason, path);
});

Deno.test("an ordinary path is not guarded", () => {
  const paths = [
    ...["src/hooks/use_state.ts", ".gitignore", ".github/workflows/ci.yml", ".vscode/extensions.json", "package.json"],
    ...["AGENTS.md", "agents/run.ts", "docs/.envrc.md", "tools/hooks.md", "tools/other", "HEAD", "my.git/x"],
  ];
  assert.deepEqual(paths.filter((path) => findReason(path)), []);
});

Deno.test("a link is guarded if it can leave the project or leads to a guarded path", () => {
  for (
    const target of ["/etc", "../..", "../../x", "./../../x", "other/../..", "other/../x", "C:\\x", "../.git/hooks"]
  ) {
    assert.match(findReason("a/link", LINK_MODE, target) ?? "", /^a link/, target);
  }
  for (const target of ["b", "..", "../b/c", "./b"]) {
    assert.equal(findReason("a/link", LINK_MODE, target), undefined, target);
  }
});

Deno.test("the HEAD file of an embedded bare repository is guarded", () => {
  assert.match(findReason("fixtures/HEAD", FILE_MODE, "ref: refs/heads/main\n"), /git directory/);
});

testCheckout("files that the git configuration or a link makes run are guarded", async (checkout) => {
  const { git, root } = checkout;
  const guarded = [
    ...["config/client.json", "config/included", "config/nested", "scripts/called.sh", "scripts/clean.sh"],
    ...["scripts/configured hook.sh", "scripts/linked.sh", "tools/hooks/pre-push"],
  ];
  checkout.commitFiles({
    "tools/hooks/pre-commit": { link: "../../scripts/linked.sh" },
    "scripts/linked.sh": '#!/bin/sh\n# See README.md\n"$ROOT/scripts/called.sh" src\n',
    "scripts/configured hook.sh": "",
    "config/included": "[include]\npath = nested\n",
    ".claude/settings.json": { link: "../config/client.json" },
    "src/main.ts": "",
  });
  git("config", "core.hooksPath", "tools/hooks");
  git("config", "include.path", "../config/included");
  git("config", "hook.lint.command", "sh 'scripts/configured hook.sh' --fix");
  git("config", "filter.x.clean", `${root}/scripts/clean.sh %f`);
  await using worktree = await checkout.open();
  const paths = [...guarded, "README.md", "src/main.ts", "scripts/other.sh"];
  writeFiles(worktree.root, Object.fromEntries(paths.map((path) => [path, "# edited\n"])));
  assert.deepEqual(findGuardedPaths(await worktree.captureChange()).map(({ path }) => path), guarded);
}, { eachGit: true });
