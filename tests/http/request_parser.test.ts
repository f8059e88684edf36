import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createPayload } from "../../lib/data/payload_parser.ts";
import { Upload } from "../../lib/data/upload.ts";
import { parseRequestBody } from "../../lib/http/request_parser.ts";
import { MAX_REQUEST_VALUES } from "../../lib/limits.ts";

const PATH = ["args", "data"];
const PADDING = " ".repeat(2 * MAX_REQUEST_VALUES);
const parseLong = (text, onReleased = () => {}) => parseRequestBody(text + PADDING, PATH, onReleased);

Deno.test("a long request parses to the same value as with JSON.parse, in any layout", () => {
  const key = fc.constantFrom("args", "data", "data2", '"data":', "\\");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, key, fc.integer(), fc.array(tie("value")), fc.dictionary(key, tie("value"))),
  }));
  const request = fc.record({ data: value, args: fc.dictionary(key, value), later: value });
  let uploads = 0;
  const check = (request, indent) => {
    const text = JSON.stringify(request, null, indent);
    const [parsed, whole] = [parseLong(text), JSON.parse(text)];
    assert.equal(parsed.args.data instanceof Upload, ["string", "object"].includes(typeof whole.args.data));
    if (parsed.args.data instanceof Upload) {
      uploads++;
      parsed.args.data = JSON.parse(createPayload(parsed.args.data).text);
    }
    assert.deepEqual(parsed, whole);
  };
  fc.assert(fc.property(request, fc.nat(2), check), { seed: 1, numRuns: 200 });
  assert.ok(uploads > 20);
});

Deno.test("a long request that is truncated or is not JSON is rejected", () => {
  for (const text of ['{"args":{"data":"abc', '{"args":{"data":[1,"', '{"args":{"data":', '"', "}}:", "x"]) {
    assert.throws(() => parseLong(text), { code: "bad_json" }, text);
  }
  const { args } = parseLong('{"args":{"data":[1,oops]}}');
  assert.throws(() => createPayload(args.data), { code: "invalid_json" });
});

Deno.test("only the data argument may exceed the value count limit, and releasing it keeps the other arguments", () => {
  const many = `[${"{},".repeat(MAX_REQUEST_VALUES)}{}]`;
  assert.throws(() => parseLong(`{"args":{"other":${many}}}`), { code: "request_too_large" });

  let rest;
  const payload = createPayload(parseLong(`{"args":{"data":${many}}}`, (length) => rest = length).args.data);
  assert.equal(payload.text, many);
  payload.release();
  assert.deepEqual([payload.text, rest], ["", PADDING.length + '{"args":{"data":}}'.length]);
});
