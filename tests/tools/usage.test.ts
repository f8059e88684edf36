import assert from "node:assert/strict";
import { formatCost, formatRunUsage } from "../../lib/tools/text/usage.ts";

Deno.test("a cost below one cent keeps two significant digits, and any other is rounded to cents", () => {
  assert.deepEqual(
    [0, 0.0000123, 0.0042, 0.005, 0.00999, 0.01, 0.214, 100].map(formatCost),
    ["$0.00", "$0.000012", "$0.0042", "$0.005", "$0.01", "$0.01", "$0.21", "$100.00"],
  );
  assert.equal(formatRunUsage({ ms: 3_000, cost_usd: 0.0042 }), "3 s, $0.0042");
});
