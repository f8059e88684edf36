/** Common jq syntax, which models often try first, and its equivalent in this query language. */
const JQ_SYNTAX_HINTS: readonly (readonly [RegExp, string])[] = [
  [/\[\s*\]\s*\??\s*[|.]|[\w."]\[\s*\]/, ".rows[] | .a is .rows | map(.a)"],
  [/\bselect\s*\(/, "select(x) and map(select(x)) are filter(x)"],
  [/\[\s*-?\d*\s*:\s*-?\d*\s*\]/, ".rows[2:5] is .rows | slice(2, 5)"],
  [/\[\s*-\d+\s*\]|(?<![.\w])last\b(?!\s*:)/, "last and [-1] are slice(-1) | .0"],
  [/(?<![.\w])first\b(?!\s*:)|\.\[\d+\]/, "first and .[0] are .0"],
  [/\.\[""\]|\w\[""\]/, '.["a b"] is ."a b"'],
  [/(?<![\w")\]])\.(?![\p{L}\p{N}_$"[])/u, "a lone . is get()"],
  [/\{\s*\w+\s*[,}]/, "{a, b} is pick(.a, .b)"],
  [/\s\/\/\s/, ".a // b is if(.a != null, .a, b)"],
  [/\bthen\b/, "if a then b else c end is if(a, b, c)"],
  [/\|\s*not\b(?!\s*\()/, "x | not is not(x)"],
  [/'/, "strings have double quotes"],
  ...Object.entries({
    length: "size()",
    add: "sum()",
    keys: "keys()",
    type: "type()",
    reverse: "reverse()",
    flatten: "flatten()",
    sort: "sort()",
    min: "min()",
    max: "max()",
    unique: "uniq()",
    tonumber: "number()",
    tostring: "string()",
    ascii_downcase: "lower()",
    ascii_upcase: "upper()",
    to_entries: "keys(), values() or mapObject({key: .key, value: .value})",
  }).map(([jqName, equivalent]) =>
    [new RegExp(`(?<![.\\w])${jqName}\\b(?!\\s*[(:])`), `${jqName} is ${equivalent}`] as const
  ),
  ...Object.entries({
    length: "size(.a)",
    sort_by: "sort(.a)",
    group_by: "groupBy(.a) | mapValues(size())",
    unique_by: "uniqBy(.a)",
    max_by: 'sort(.a, "desc") | .0',
    min_by: "sort(.a) | .0",
    map_values: "mapValues(x)",
    with_entries: "mapObject({key: .key, value: .value})",
    has: "exists(.a)",
    test: 'regex(.a, "x")',
    startswith: 'startsWith(.a, "x")',
    endswith: 'endsWith(.a, "x")',
  }).map(([jqName, equivalent]) => [new RegExp(`\\b${jqName}\\s*\\(`), `${jqName}() is ${equivalent}`] as const),
];

/** Returns a sentence with the equivalents of the jq syntax in `query`, or "" if there is none. */
export function formatJqHint(query: string): string {
  const code = query.replace(/"(?:[^"\\]|\\.)*"/g, '""');
  const hints = JQ_SYNTAX_HINTS.filter(([pattern]) => pattern.test(code)).map(([, hint]) => hint);
  return hints.length > 0 ? `This is not jq: ${hints.join("; ")}. ` : "";
}
