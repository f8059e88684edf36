import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { assertRunMayAttach } from "../../../lib/agents/workspace/attachment_policy.ts";
import { createRepositoryFactory } from "../../support/repositories.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

function writeFiles(directory, paths) {
  for (const path of paths.map((path) => join(directory, path))) {
    Deno.mkdirSync(dirname(path), { recursive: true });
    Deno.writeTextFileSync(path, "content");
  }
}

async function assertVerdicts(sandbox, directory, { allowed, denied }) {
  const workspace = { directory, env: sandbox.env, isConfined: true };
  for (const path of allowed) await assertRunMayAttach(path, workspace);
  for (const path of denied) {
    await assert.rejects(assertRunMayAttach(path, workspace), { code: "forbidden_path" }, path);
  }
}

testOnPosix("in a repository, a run attaches only tracked files and new ones that are no credentials", async () => {
  await using sandbox = createSandbox();
  const { git, init } = createRepositoryFactory(sandbox);
  const shop = init("shop");
  const tracked = ["fixture.pem", "build/kept.txt"];
  const denied = ["prod.env", "build/out.txt", "deploy/id_rsa", "[x].log"];
  writeFiles(shop, [...tracked, ...denied, "new.txt", "x.log"]);
  Deno.writeTextFileSync(join(shop, ".gitignore"), "prod.env\nbuild/\n*.log\n");
  git(shop, "add", "--force", "x.log", ...tracked);
  const links = { "env.txt": "prod.env", "config.txt": ".git/config", output: "build", "key.txt": "deploy/id_rsa" };
  for (const [link, target] of Object.entries(links)) Deno.symlinkSync(target, join(shop, link));
  git(shop, "add", ...Object.keys(links));
  await assertVerdicts(sandbox, shop, {
    allowed: [...tracked, "new.txt", "output/kept.txt"],
    denied: [...denied, ".git/config", "env.txt", "config.txt", "output/out.txt", "key.txt", join(shop, "prod.env")],
  });
});

testOnPosix("in a nested repository, the ignore rules of both repositories apply", async () => {
  await using sandbox = createSandbox();
  const { init } = createRepositoryFactory(sandbox);
  const [shop, library, vendored] = ["shop", "shop/library", "shop/vendor/tool"].map((path) => init(path));
  Deno.writeTextFileSync(join(shop, ".gitignore"), "vendor/\n");
  Deno.writeTextFileSync(join(library, ".gitignore"), "local.txt\n");
  writeFiles(shop, ["library/main.ts", "library/local.txt", "vendor/tool/main.ts"]);
  await assertVerdicts(sandbox, shop, {
    allowed: ["library/main.ts"],
    denied: ["library/local.txt", "library/.git/config", "vendor/tool/main.ts"],
  });
  await assertVerdicts(sandbox, vendored, { allowed: ["main.ts"], denied: [] });
});

testOnPosix("outside a repository, a run attaches no credential file", async () => {
  await using sandbox = createSandbox();
  const directory = createRepositoryFactory(sandbox).createDirectory("notes");
  writeFiles(directory, ["todo.txt", "prod.env", "tls/server.key"]);
  Deno.symlinkSync("prod.env", join(directory, "link.txt"));
  await assertVerdicts(sandbox, directory, {
    allowed: ["todo.txt"],
    denied: ["prod.env", "tls/server.key", "link.txt"],
  });
});
