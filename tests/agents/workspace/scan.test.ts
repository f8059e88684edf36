import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { readInstructionFile } from "../../../lib/agents/workspace/instruction_file.ts";
import { RunLog } from "../../../lib/agents/run_log.ts";
import { scanWorkspace } from "../../../lib/agents/workspace/scan.ts";
import { MAX_INSTRUCTION_FILE_BYTES, MAX_LOGGED_RUNS } from "../../../lib/limits.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

const formatPem = (label) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----\n`;
const PRIVATE_KEY = formatPem("OPENSSH PRIVATE KEY");

function writeFiles(directory, files, links = {}) {
  for (const path of Object.keys({ ...files, ...links })) {
    Deno.mkdirSync(dirname(join(directory, path)), { recursive: true });
  }
  for (const [path, text] of Object.entries(files)) Deno.writeTextFileSync(join(directory, path), text);
  for (const [path, target] of Object.entries(links)) Deno.symlinkSync(target, join(directory, path));
}

testOnPosix("the scan finds untracked credentials by name and by content, also in a submodule", async () => {
  await using sandbox = createSandbox();
  const { init, git } = createRepositoryFactory(sandbox);
  const [shop, library] = [init("shop"), init("library")];
  writeFiles(library, { ".env.test": "A=1" });
  git(library, "add", ".");
  git(library, "commit", "-m", "Add settings");
  git(shop, "-c", "protocol.file.allow=always", "submodule", "add", library, "library");
  writeFiles(shop, { "fixture.pem": PRIVATE_KEY });
  git(shop, "add", ".");
  const credentials = {
    "config/local": "A=1",
    "deploy": PRIVATE_KEY,
    "library/.env": "A=1",
    "prod.env": "A=1",
    "service.json": JSON.stringify({ private_key: PRIVATE_KEY }),
  };
  const others = { ".env.example": "A=", ".venv/cacert.pem": formatPem("CERTIFICATE"), "new.ts": "export {};" };
  writeFiles(shop, { ...credentials, ...others }, { ".env": "config/local" });
  assert.deepEqual((await scanWorkspace(shop, sandbox.env)).credentialFiles.toSorted(), Object.keys(credentials));

  const withoutGit = await scanWorkspace(shop, { ...sandbox.env, PATH: sandbox.home });
  assert.ok(withoutGit.credentialFiles.includes("fixture.pem"));
  assert.equal(withoutGit.repositoryRoot, shop);
});

testOnPosix("the scan denies a git configuration only if it holds a credential, also in a nested clone", async () => {
  await using sandbox = createSandbox();
  const { init, git, worktree } = createRepositoryFactory(sandbox);
  const shop = init("shop", "https://ann@example.com/shop.git");
  git(shop, "remote", "add", "mirror", "ssh://git@example.com:22/shop.git");
  const listDenied = async () => (await scanWorkspace(shop, sandbox.env)).credentialFiles.toSorted();
  assert.deepEqual(await listDenied(), []);
  init("shop/vendor", "https://ann:password@example.com/vendor.git");
  assert.deepEqual(await listDenied(), ["vendor/.git/config"]);
  git(shop, "config", "http.https://example.com/.extraheader", "AUTHORIZATION: basic AAAA");
  assert.deepEqual(await listDenied(), [".git/config", "vendor/.git/config"]);
  const { gitCredentialFiles } = await scanWorkspace(worktree(shop, "feature"), sandbox.env);
  assert.deepEqual(gitCredentialFiles, [join(shop, ".git/config")]);
});

testOnPosix("the scan reports each link that leads outside or to a denied path, also a dangling one", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  const escaping = {
    "alias": "config",
    "chain": "missing_outside",
    "missing_outside": "../not/yet",
    "node_modules/home": sandbox.home,
    "parent_of_link": "node_modules/home/../not_yet",
    "settings": "config/.env",
  };
  const harmless = { "loop": "loop", "missing_inside": "src/new.ts", "source": "src" };
  writeFiles(shop, { "config/.env": "A=1", "src/a.ts": "" }, { ...escaping, ...harmless });
  assert.deepEqual((await scanWorkspace(shop, sandbox.env)).escapingLinks.toSorted(), Object.keys(escaping));
});

testOnPosix("the scan skips a closed directory, and denies one that can be entered but not listed", async () => {
  await using sandbox = createSandbox();
  const shop = createRepositoryFactory(sandbox).init("shop");
  writeFiles(shop, { "closed/.env": "A=1", "unlistable/.env": "A=1" });
  using restore = new DisposableStack();
  for (const [name, mode] of [["closed", 0], ["unlistable", 0o100]]) {
    Deno.chmodSync(join(shop, name), mode);
    restore.defer(() => Deno.chmodSync(join(shop, name), 0o700));
  }
  const { escapingLinks, credentialFiles } = await scanWorkspace(shop, sandbox.env);
  // Modes do not restrict root, for whom both files are found by name.
  assert.deepEqual([escapingLinks, credentialFiles.length], Deno.uid() === 0 ? [[], 2] : [["unlistable"], 0]);
});

testOnPosix(
  "an instruction file is read up to its size limit, and never from a secret or through a link outside",
  async () => {
    await using sandbox = createSandbox();
    const shop = createRepositoryFactory(sandbox).init("shop");
    writeFiles(sandbox.home, { "own.md": "Mine.", "hidden/agents.json": "{}" });
    writeFiles(
      shop,
      {
        "AGENTS.md": "Be brief.",
        "long.md": "x".repeat(MAX_INSTRUCTION_FILE_BYTES + 1),
        "key": PRIVATE_KEY,
        ".env": "A",
      },
      {
        "CLAUDE.md": "AGENTS.md",
        "outside.md": join(sandbox.home, "own.md"),
        "git.md": ".git/config",
        "env.md": ".env",
      },
    );
    const read = (...path) => readInstructionFile(join(...path), shop, [join(sandbox.home, "hidden")]);
    assert.deepEqual([read(shop, "CLAUDE.md"), read(sandbox.home, "own.md")], ["Be brief.", "Mine."]);
    assert.match(read(shop, "long.md").slice(MAX_INSTRUCTION_FILE_BYTES - 1), /^x\n\[This file is longer/);
    for (const name of ["outside.md", "git.md", "env.md", "key", "missing.md", "."]) {
      assert.equal(read(shop, name), undefined, name);
    }
    assert.equal(read(sandbox.home, "hidden/agents.json"), undefined);
  },
);

testOnPosix("a conversation's directory is deleted when the log drops its last run", async () => {
  await using sandbox = createSandbox();
  const log = new RunLog(sandbox.home);
  const runs = Array.from({ length: MAX_LOGGED_RUNS }, (_, index) => (
    { id: `run-${index}`, key: index < 2 ? "old" : "recent", outcome: "done" }
  ));
  writeFiles(join(sandbox.home, "agents"), { "log.json": JSON.stringify(runs), "conversations/old/state": "" });
  const keptAfterRun = [];
  for (const id of ["first", "second"]) {
    await log.beginRun(() => ({ id, key: "recent" }));
    await log.endRun(id, { outcome: "done" });
    keptAfterRun.push(existsSync(log.getConversationDirectory({ key: "old" })));
  }
  assert.deepEqual(keptAfterRun, [true, false]);
});
