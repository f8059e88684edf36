import assert from "node:assert/strict";
import { isApproval } from "../../../lib/agents/editing/prompts.ts";

Deno.test("only a last line that is nothing but the approving verdict approves", () => {
  for (
    const review of ["VERDICT: APPROVE", "No findings.\r\n\r\n**Verdict:** approved.\r\n", "ok\n`VERDICT: APPROVE`"]
  ) {
    assert.ok(isApproval(review), review);
  }
  const others = [
    "",
    "LGTM",
    "VERDICT: REJECT",
    "VERDICT: APPROVE\nVERDICT: REJECT",
    "VERDICT: APPROVE if the test is fixed",
    "I cannot say VERDICT: APPROVE",
    "> VERDICT: APPROVE",
    "```\nVERDICT: APPROVE\n```",
  ];
  for (const review of others) assert.ok(!isApproval(review), review);
});
