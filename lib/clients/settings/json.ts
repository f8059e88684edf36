/**
 * JSON with comments. The parser's `modify` deletes or moves comments adjacent to an edit, so this module splices the
 * text at the offsets that the parser reports.
 */
import { createScanner, type Node, parse, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { detectLineEnding, type KeyPath, type SettingsFormat } from "./format.ts";

const PARSE_OPTIONS = { allowTrailingComma: true, allowEmptyContent: true };

export const JSON_FORMAT: SettingsFormat = {
  parse(text) {
    const errors: ParseError[] = [];
    const value: unknown = parse(text, errors, PARSE_OPTIONS);
    if (errors.length === 0) return value === undefined ? {} : value;
    const line = text.slice(0, errors[0].offset).split("\n").length;
    throw new Error(`it is not valid JSON (${printParseErrorCode(errors[0].error)} in line ${line})`);
  },
  set(text, path, value) {
    const root = parseTree(text, [], PARSE_OPTIONS);
    if (root) return setNestedValue(text, root, path, value);
    return this.set(
      `${text.trim() && text.trimEnd() + detectLineEnding(text)}{}${detectLineEnding(text)}`,
      path,
      value,
    );
  },
};

function setNestedValue(text: string, parent: Node, [key, ...rest]: KeyPath, value: unknown): string {
  const children = parent.children ?? [];
  // With duplicate keys, the last one takes effect.
  const member = typeof key === "number" ? children[key] : children.findLast((p) => p.children?.[0].value === key);
  if (!member) return value === undefined ? text : appendMember(text, parent, key, nestValue(rest, value));
  const node = member.type === "property" ? member.children![1] : member;
  if (rest.length > 0) return setNestedValue(text, node, rest, value);
  if (value === undefined) return removeMember(text, parent, member);
  return spliceText(
    text,
    node.offset,
    getEndOffset(node),
    formatIndentedJson(text, value, getLineIndent(text, node.offset)),
  );
}

function nestValue(path: KeyPath, value: unknown): unknown {
  return path.reduceRight((inner, key) => typeof key === "number" ? [inner] : { [key]: inner }, value);
}

function appendMember(text: string, parent: Node, key: string | number, value: unknown): string {
  const label = typeof key === "number" ? "" : `${JSON.stringify(key)}: `;
  const last = parent.children?.at(-1);
  const closer = getEndOffset(parent) - 1;
  const keyPath = skipWhitespaceBackward(text, closer);
  const closerOnOwnLine = text.slice(keyPath, closer).includes("\n");
  const outer = getLineIndent(text, parent.offset);
  const indent = last && closerOnOwnLine ? getLineIndent(text, last.offset) : outer + detectIndentUnit(text);
  const newLine = detectLineEnding(text);
  const addition = last && !closerOnOwnLine
    ? ` ${label}${JSON.stringify(value)}`
    : `${newLine}${indent}${label}${formatIndentedJson(text, value, indent)}${closerOnOwnLine ? "" : newLine + outer}`;
  if (!last) return spliceText(text, keyPath, keyPath, addition);
  if (findTrailingComma(text, last) !== undefined) return spliceText(text, keyPath, keyPath, `${addition},`);
  return spliceText(spliceText(text, keyPath, keyPath, addition), getEndOffset(last), getEndOffset(last), ",");
}

function removeMember(text: string, parent: Node, member: Node): string {
  const siblings = parent.children!;
  const inside = text.slice(parent.offset + 1, member.offset) +
    text.slice(getEndOffset(member), getEndOffset(parent) - 1);
  if (/^[\s,]*$/.test(inside)) return spliceText(text, parent.offset + 1, getEndOffset(parent) - 1, "");
  const own = findTrailingComma(text, member);
  if (own !== undefined) return removeNodeText(spliceText(text, own, own + 1, ""), member);
  const before = siblings.length > 1 ? findTrailingComma(text, siblings.at(-2)!) : undefined;
  return before === undefined
    ? removeNodeText(text, member)
    : spliceText(removeNodeText(text, member), before, before + 1, "");
}

/**
 * Removes `node` and the whitespace before it. Keeps a preceding line break if text follows on the line, because the
 * break may terminate a comment.
 */
function removeNodeText(text: string, node: Node): string {
  const start = skipWhitespaceBackward(text, node.offset);
  const keepsBreak = text.slice(start, node.offset).includes("\n") &&
    !/^[ \t]*\r?\n/.test(text.slice(getEndOffset(node)));
  return spliceText(text, keepsBreak ? node.offset : start, getEndOffset(node), "");
}

function findTrailingComma(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(getEndOffset(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

function formatIndentedJson(text: string, value: unknown, indent: string): string {
  return JSON.stringify(value, null, detectIndentUnit(text)).replaceAll("\n", detectLineEnding(text) + indent);
}

function detectIndentUnit(text: string): string {
  return /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
}

function getLineIndent(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1, offset))![0];
}

function skipWhitespaceBackward(text: string, offset: number): number {
  return text.slice(0, offset).trimEnd().length;
}

function getEndOffset({ offset, length }: Node): number {
  return offset + length;
}

function spliceText(text: string, from: number, to: number, insertion: string): string {
  return text.slice(0, from) + insertion + text.slice(to);
}
