// A set-up step of `deno task test`: downloads the libraries of the released versions, which the upgrade tests run.
// A sandboxed process cannot be relied on to download them: it has no registry, proxy or certificate settings.
import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { checkOutReleasedVersion, FORMAT_1_COMMIT, FORMAT_2_COMMIT, hasCommit } from "./released_version.ts";
import { createSandbox } from "./sandbox.ts";

// Without git or the history, the tests that need a released version are skipped.
for (const commit of [FORMAT_1_COMMIT, FORMAT_2_COMMIT].filter(hasCommit)) {
  await using sandbox = createSandbox();
  const cwd = dirname(checkOutReleasedVersion(sandbox, commit));
  execFileSync(Deno.execPath(), ["install", "--frozen", "--quiet"], { cwd, stdio: "inherit" });
}
