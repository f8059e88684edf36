import assert from "node:assert/strict";
import { join } from "node:path";
import { restrictToolCall } from "../../../lib/clients/adapters/opencode/run_plugin.js";

function createPolicy() {
  const directory = Deno.realPathSync(Deno.makeTempDirSync());
  Deno.writeTextFileSync(join(directory, ".env"), "");
  Deno.symlinkSync("/", join(directory, "link"));
  return {
    directory,
    unreadablePaths: [join(directory, ".env")],
    unwritablePaths: [],
    unwritableNames: [".git"],
    [Symbol.dispose]: () => Deno.removeSync(directory, { recursive: true }),
  };
}

Deno.test("an opencode patch is denied if any header names a denied path", () => {
  using policy = createPolicy();
  for (const header of ["Add File: link/a", "Update File: .env", "Delete File: .GIT/config", "Move to: ~/a"]) {
    const patchText = `*** Begin Patch\n*** Update File: a\n*** ${header}\r\n*** End Patch`;
    assert.throws(() => restrictToolCall(policy, "apply_patch", { patchText }), /Access denied/, header);
  }
});

Deno.test("an opencode patch gets absolute paths", () => {
  using policy = createPolicy();
  const args = { patchText: "*** Add File: src/a\n+text" };
  restrictToolCall(policy, "patch", args);
  assert.equal(args.patchText, `*** Add File: ${join(policy.directory, "src/a")}\n+text`);
});

Deno.test("an opencode grep is denied if its include can match a credential file", () => {
  using policy = createPolicy();
  for (const include of ["**/*", "*.{ts,env}", "[.]env", ".e?v", "!*.ts", "/.env", ".env "]) {
    assert.throws(() => restrictToolCall(policy, "grep", { pattern: "a", include }), /Access denied/, include);
  }
});
