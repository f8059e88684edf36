// A figure is { name, value, unit, target?, met? }. One that is compared with others also has a `column`.

export const checkAtMost = (limit, value) => ({ value, target: `<= ${limit}`, met: value <= limit });
export const checkAtLeast = (limit, value) => ({ value, target: `>= ${limit}`, met: value >= limit });
export const checkBelow = (limit, value) => ({ value, target: `< ${limit}`, met: value < limit });

/** Reports one field of each subject's results, in the column that bears the subject's name. */
export function reportRow(report, { name, unit }, subjects, results, field) {
  subjects.forEach((subject, index) => report({ name, column: subject.name, unit, value: results[index][field] }));
}

/** Three significant digits, or all of the whole ones. */
export function formatNumber(value) {
  if (typeof value !== "number") return String(value);
  return value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
}
