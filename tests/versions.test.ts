// package.json is the source of the runtime versions. These tests keep the files that cannot read it in step.
import assert from "node:assert/strict";
import manifest from "../package.json" with { type: "json" };
import { VERSION } from "../lib/version.ts";

const readProjectFile = (path) => Deno.readTextFileSync(new URL(`../${path}`, import.meta.url));

Deno.test("package.json has the version that the program reports", () => {
  assert.equal(manifest.version, VERSION);
});

Deno.test("package.json names the Dockerfile's Deno version for every platform", () => {
  const [, version] = readProjectFile("Dockerfile").match(/^ARG DENO_VERSION=(\S+)/m);
  assert.deepEqual([...new Set(Object.values(manifest.optionalDependencies))], [version]);
});

Deno.test("the workflow runs the oldest Node.js version that package.json allows", () => {
  const [, version] = readProjectFile(".github/workflows/test.yml").match(/node-version: (\S+)/);
  assert.equal(manifest.engines.node, `>=${version}`);
});
