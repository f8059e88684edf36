import assert from "node:assert/strict";
import { StoreError } from "../../lib/kv/errors.ts";
import { appendErrorHint, AppError } from "../../lib/util/app_error.ts";

Deno.test("an error from another bundle's copy of AppError is an instance of AppError and of no subclass", async () => {
  const copy = await import("../../lib/util/app_error.ts?copy");
  const error = new copy.AppError("not_found", "Missing.");
  assert.notEqual(copy.AppError, AppError);
  assert.equal(appendErrorHint(error, { not_found: "Retry." }).message, "Missing. Retry.");
  assert.ok(!(error instanceof StoreError));
  assert.ok(new StoreError("mailbox_gone", "Deleted.") instanceof StoreError);
  assert.ok(!(new Error("Other.") instanceof AppError));
});
