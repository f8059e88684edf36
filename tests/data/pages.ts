import assert from "node:assert/strict";
import { isArrayNode, parseJsonTree, serializeJsonTree } from "../../lib/data/json/tree.ts";

/** Every page that `read(cursor)` gives. */
export async function readAllPages(read) {
  const pages = [await read(undefined)];
  while (pages.at(-1).cursor) pages.push(await read(pages.at(-1).cursor));
  return pages;
}

/** Joins JSON pages as a reader would: by the path at which each note says that its page starts. */
export function joinPages(pages) {
  const trees = pages.map(({ text }) => parseJsonTree(text));
  const whole = trees.reduce((joined, tree, at) => {
    const [, rest, path] = pages[at].note.match(
      /^From (the rest of )?(the string|(?:\.(?:[\w$]+|"(?:[^"\\]|\\.)*"…?))+)/,
    );
    const steps = path.match(/\.(?:[\w$]+|"(?:[^"\\]|\\.)*")/g) ?? [];
    return mergeTrees(joined, tree, steps, Boolean(rest));
  });
  return serializeJsonTree(whole, () => {});
}

function mergeTrees(left, right, [step, ...steps], inString) {
  if (typeof left === "string") return left.slice(0, -1) + right.slice(1);
  const [before, after] = isArrayNode(left) ? [left, right] : [left.values, right.values];
  const continues = isArrayNode(left)
    ? Number(step.slice(1)) === left.length - 1
    : left.keys.at(-1) === right.keys[0] && (steps.length > 0 || inString);
  if (isArrayNode(left) && !continues) assert.equal(Number(step.slice(1)), left.length);
  const values = continues
    ? [...before.slice(0, -1), mergeTrees(before.at(-1), after[0], steps, inString), ...after.slice(1)]
    : [...before, ...after];
  return isArrayNode(left) ? values : { keys: [...left.keys, ...right.keys.slice(Number(continues))], values };
}
