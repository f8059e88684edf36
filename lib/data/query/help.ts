/** The query language by example, for a tool description or a result that shows an outline. */
export const QUERY_HELP: string = `Query (not jq) examples: \
.rows | filter(.amount > 100 and .user.name == "Al") | sort(.date, "desc") | pick(.id, ."unit price") | limit(5); \
.rows | groupBy(.category) | mapValues({n: size(), total: sum(.amount)}); \
.rows.0; keys(). Omit ".rows |" on CSV or a top-level array. Also: contains, startsWith, regex, lower, type, any, all, slice`;
