import { type CommandInvocation, createUsageError } from "./command.ts";

const UNIT_SECONDS: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3_600, d: 86_400, w: 604_800, y: 31_536_000 };

/** Returns the value of the required `option` in milliseconds. Rejects an uppercase M, which could mean months. */
export function parseDurationOption({ values }: CommandInvocation, option: string, example: string): number {
  const input = values[option];
  const [, count, unit] = input?.match(/^(\d{1,9})([smhdwy])$/) ?? [];
  if (unit) return Number(count) * UNIT_SECONDS[unit] * 1000;
  const receivedText = input === undefined ? "" : `, not ${JSON.stringify(input)}`;
  throw createUsageError(
    `Give --${option} a whole number with s, m (minutes), h, d, w or y, such as ${example}${receivedText}.`,
  );
}
