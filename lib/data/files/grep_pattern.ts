/** Regex equivalents of POSIX character classes such as `[[:digit:]]`. */
const NAMED_CLASSES: Readonly<Record<string, string>> = {
  digit: "\\d",
  space: "\\s",
  blank: " \\t",
  alpha: "a-z",
  upper: "a-z",
  lower: "a-z",
  alnum: "a-z\\d",
  xdigit: "a-f\\d",
};
/**
 * Matches parts to treat literally. As regexes, a log tag such as `[ERROR]` matches almost any line, and `()` matches
 * the empty string.
 */
const LITERAL_PARTS = /(?<!\\)(?:\[[a-z]{4,}\](?![*+?{])|\(\))/gi;

/**
 * Compiles `source` to match both literally and as a regex, so that `run(` and `a[0]` need no escapes. Case is ignored,
 * and `^` and `$` also match at the CR of a progress bar.
 */
export function compileGrepPattern(source: string): RegExp {
  const literal = RegExp.escape(source);
  // POSIX grep writes alternation as \|, and other tools ignore case with (?i).
  const regex = source.replace(/^\(\?i\)/, "").replace(/\\./g, (escape) => escape === "\\|" ? "|" : escape)
    .replace(/\[:(\w+):\]/g, (named, name) => Object.hasOwn(NAMED_CLASSES, name) ? NAMED_CLASSES[name] : named)
    .replace(LITERAL_PARTS, RegExp.escape);
  // An empty alternative, as in `a || b`, would match every line.
  if (!/[$()*+.?[\\\]^{|}]/.test(source) || /^\||\|\||\|$/.test(regex)) return new RegExp(literal, "gim");
  try {
    return new RegExp(`${literal}|${new RegExp(regex).source}`, "gim");
  } catch {
    return new RegExp(literal, "gim");
  }
}
