import assert from "node:assert/strict";
import { holdsCredential } from "../../../lib/agents/worktree/change_diff.ts";

const createVersion = (text) => ({ mode: "100644", content: new TextEncoder().encode(text) });

Deno.test("a diff shows a new credential file and .envrc, and hides an edited credential file and a key", () => {
  const [before, after] = ["A=1\n", "A=2\n"].map(createVersion);
  assert.ok(!holdsCredential({ path: "app/.env", after }));
  assert.ok(!holdsCredential({ path: ".envrc", before, after }));
  assert.ok(holdsCredential({ path: "app/.env", before, after }));
  assert.ok(holdsCredential({ path: "key.txt", after: createVersion("-----BEGIN PRIVATE KEY-----\n") }));
});
