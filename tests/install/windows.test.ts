// The package for Windows, through the wrappers that npm makes there. A link stands in for deno.exe.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { VERSION } from "../../lib/version.ts";
import { createSandbox } from "../support/sandbox.ts";
import { createConditionalTest, findProgramPath } from "../support/platform.ts";
import { createCleanCheckout, runBuildTool, runCheckedProgram, runProgram } from "./programs.ts";

createConditionalTest("POSIX", "pwsh")(
  "the package for Windows gives a command for PowerShell and Git Bash",
  async () => {
    await using sandbox = createSandbox();
    const checkout = createCleanCheckout(sandbox.root);
    const prefix = join(sandbox.root, "my programs");
    const installed = join(prefix, "node_modules", "mcpmessage");
    await runBuildTool(["deno", "task", "build"], checkout);
    Deno.mkdirSync(installed, { recursive: true });
    await runBuildTool(
      ["tar", "-xzf", "dist/mcpmessage-windows.tgz", "--strip-components=1", "-C", installed],
      checkout,
    );
    const { bin, os, optionalDependencies } = JSON.parse(Deno.readTextFileSync(join(installed, "package.json")));
    assert.deepEqual(os, ["win32"]);
    const runtime = `@deno/win32-${process.arch}`;
    assert.ok(runtime in optionalDependencies);
    Deno.mkdirSync(join(installed, "node_modules", runtime), { recursive: true });
    Deno.symlinkSync(Deno.execPath(), join(installed, "node_modules", runtime, "deno.exe"));
    Deno.removeSync(sandbox.deno);
    Deno.symlinkSync(findProgramPath("node"), join(dirname(sandbox.deno), "node"));

    const command = join(prefix, "mcpmessage");
    const shim = createRequire(Deno.realPathSync(findProgramPath("npm"))).resolve("cmd-shim");
    const makeWrappers = "require(process.argv[1])(...process.argv.slice(2))";
    await runBuildTool(["node", "-e", makeWrappers, shim, join(installed, bin.mcpmessage), command], sandbox.root);
    assert.match(Deno.readTextFileSync(`${command}.cmd`), /SET "_prog=node"/);

    const options = { cwd: sandbox.project, clearEnv: true, env: sandbox.env };
    const buildPowerShellCommand = (line) => [findProgramPath("pwsh"), "-NoProfile", "-Command", line];
    assert.equal(await runCheckedProgram([command, "--version"], options), `mcpmessage ${VERSION}\n`);
    await runCheckedProgram(
      buildPowerShellCommand(`'piped, with spaces' | & '${command}.ps1' send human --as script`),
      options,
    );
    assert.match(await runCheckedProgram([command, "log"], options), /piped, with spaces/);
    assert.equal(
      (await runProgram(buildPowerShellCommand(`& '${command}.ps1' lgo; exit $LASTEXITCODE`), options)).code,
      2,
    );
  },
);
