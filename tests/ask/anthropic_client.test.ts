import assert from "node:assert/strict";
import { convertApiError, createAnthropicClient } from "../../lib/ask/anthropic_client.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { createErrorResponse, startMockMessagesApi } from "./messages_api.ts";

const LONG_DELAY_HEADERS = {
  "retry-after-ms": () => ({ "retry-after-ms": "3600000", "retry-after": "1" }),
  "a date in Retry-After": () => ({ "retry-after": new Date(Date.now() + 3_600_000).toUTCString() }),
  "Retry-After with x-should-retry": () => ({ "retry-after": "3600", "x-should-retry": "true" }),
};

for (const [form, createHeaders] of Object.entries(LONG_DELAY_HEADERS)) {
  Deno.test(`a retry delay of one hour is reported without a retry (${form})`, async () => {
    await using sandbox = createSandbox();
    const { url, requests } = startMockMessagesApi(sandbox, [createErrorResponse(429, "Slow down", createHeaders())]);
    const claude = createAnthropicClient("test-key", url);
    const failure = claude.messages.create({ model: "test", max_tokens: 1, messages: [] }).catch((error) => error);
    assert.match(convertApiError(await withTimeout(failure, "the error"), claude).message, /again in 3[56]\d\d s/);
    assert.equal(requests.length, 1);
  });
}
