import assert from "node:assert/strict";
import { mock } from "node:test";
import { retryTransient } from "../../lib/agents/mailbox_retry.ts";
import { AppError } from "../../lib/util/app_error.ts";

Deno.test("a call is retried beyond the timeout until the caller may give up", async () => {
  let callCount = 0;
  const now = mock.method(performance, "now", () => callCount * 60 * 60_000);
  try {
    const call = () => Promise.reject(new AppError("unreachable", `Call ${++callCount} failed.`));
    await assert.rejects(retryTransient(call, () => callCount === 2), /Call 2 failed/);
  } finally {
    now.mock.restore();
  }
});
