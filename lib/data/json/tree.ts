// A lossless tree representation of JSON, used by the packer and by queries.
import { findStringEnd, findValueEnd } from "./spans.ts";

/** A scalar is its own compact JSON text: `1.0`, `null`, or `"a"` with the quotes. */
export type JsonNode = string | readonly JsonNode[] | JsonObjectNode;

/** An object. Keys are JSON text too, in their order. Parsed objects with equal keys mostly share one `keys` array. */
export interface JsonObjectNode {
  readonly keys: readonly string[];
  readonly values: readonly JsonNode[];
}

export function isArrayNode(tree: JsonNode | undefined): tree is readonly JsonNode[] {
  return Array.isArray(tree);
}

export function isObjectNode(tree: JsonNode | undefined): tree is JsonObjectNode {
  return typeof tree === "object" && !Array.isArray(tree);
}

export function isStringNode(tree: JsonNode): tree is `"${string}` {
  return typeof tree === "string" && tree[0] === '"';
}

export function isNumberNode(tree: JsonNode): tree is `${number}` {
  return typeof tree === "string" && tree[0] >= "-" && tree[0] <= "9";
}

/** Decodes the JSON string literal `json`. */
export function unquoteJsonString(json: string): string {
  return json.includes("\\") ? JSON.parse(json) : json.slice(1, -1);
}

/** A node in the trie of key sequences, through which objects share their `keys` arrays. */
interface Shape {
  next?: Map<string, Shape>;
  keys?: readonly string[];
}

/** Key arrays are not shared beyond these limits, because such objects are maps whose keys rarely repeat. */
const MAX_SHAPE_KEYS = 256;
const MAX_SHAPES = 20_000;
/** The size of the cache that interns repeated keys and values, and the maximum length of an entry. */
const INTERN_CACHE_LIMITS = { slots: 4096, chars: 40 } as const;

/** Parses `text`, which must come from `compactJson`. */
export function parseJsonTree(text: string): JsonNode {
  // Members are collected on one stack and spliced off at their exact size, because a grown array wastes its spare
  // capacity.
  const stack: JsonNode[] = [];
  const keyStack: string[] = [];
  const emptyArray: JsonNode[] = [];
  const emptyObject: JsonObjectNode = { keys: [], values: [] };
  const rootShape: Shape = {};
  const cachedTexts = new Array<string | undefined>(Math.min(INTERN_CACHE_LIMITS.slots, text.length));
  const cachedNodes = new Array<JsonNode>(cachedTexts.length);
  const singleValueArrays = new Map<string, readonly JsonNode[]>();
  let shapeCount = 0;
  let offset = 0;

  function parseValue(): JsonNode {
    const start = offset;
    if (text[offset] === "[") return internValue(parseArray(), start);
    if (text[offset] === "{") return internValue(parseObject(), start);
    return consumeText(text[offset] === '"' ? findStringEnd(text, offset) : findValueEnd(text, offset));
  }

  /** Consumes and returns the text up to the offset `end`. */
  function consumeText(end: number): string {
    const start = offset;
    offset = end;
    return internValue(text.slice(start, end), start);
  }

  /**
   * Returns a cached equal value if there is one, because the repeated values of a large document would fill the heap.
   */
  function internValue<Parsed extends JsonNode>(parsed: Parsed, start: number): Parsed {
    if (offset - start > INTERN_CACHE_LIMITS.chars) return parsed;
    let hash = 0;
    for (let i = start; i < offset; i++) hash = (hash * 31 + text.charCodeAt(i)) & 0xffffff;
    const slot = hash % cachedTexts.length;
    const sourceText = typeof parsed === "string" ? parsed : text.slice(start, offset);
    if (cachedTexts[slot] === sourceText) return cachedNodes[slot] as Parsed;
    cachedTexts[slot] = sourceText;
    cachedNodes[slot] = parsed;
    return parsed;
  }

  function parseArray(): JsonNode {
    if (text[++offset] === "]") return offset++, emptyArray;
    const base = stack.length;
    do stack.push(parseValue()); while (text[offset++] === ",");
    return stack.splice(base);
  }

  function parseObject(): JsonNode {
    if (text[++offset] === "}") return offset++, emptyObject;
    const base = stack.length;
    const keyBase = keyStack.length;
    do {
      keyStack.push(consumeText(findStringEnd(text, offset)));
      offset++;
      stack.push(parseValue());
    } while (text[offset++] === ",");
    return { keys: internKeys(keyStack.splice(keyBase)), values: popValues(base) };
  }

  /** Pops an object's values. Single-scalar arrays are shared, because their overhead would dominate small objects. */
  function popValues(base: number): readonly JsonNode[] {
    const values = stack.splice(base);
    if (values.length > 1 || typeof values[0] !== "string") return values;
    if (!singleValueArrays.has(values[0]) && singleValueArrays.size < INTERN_CACHE_LIMITS.slots) {
      singleValueArrays.set(values[0], values);
    }
    return singleValueArrays.get(values[0]) ?? values;
  }

  function internKeys(keys: string[]): readonly string[] {
    if (keys.length > MAX_SHAPE_KEYS) return keys;
    let shape = rootShape;
    for (const key of keys) {
      let next = shape.next?.get(key);
      if (!next && ++shapeCount > MAX_SHAPES) return keys;
      if (!next) (shape.next ??= new Map()).set(key, next = {});
      shape = next;
    }
    return shape.keys ??= keys;
  }

  return parseValue();
}

/**
 * Returns compact JSON. `chargeMemory` receives the length of each scalar and key before it is written, and may throw.
 */
export function serializeJsonTree(tree: JsonNode, chargeMemory: (chars: number) => void = () => {}): string {
  chargeMemory(typeof tree === "string" ? tree.length + 1 : 2);
  if (typeof tree === "string") return tree;
  if (isArrayNode(tree)) return `[${tree.map((item) => serializeJsonTree(item, chargeMemory)).join(",")}]`;
  const entries = tree.keys.map((key, index) =>
    `${serializeJsonTree(key, chargeMemory)}:${serializeJsonTree(tree.values[index], chargeMemory)}`
  );
  return `{${entries.join(",")}}`;
}
