/** The exit codes of commands, other than 0 for success. */
export const EXIT_CODES = {
  error: 1,
  usage: 2,
  /** The awaited request failed, or was rejected or cancelled. */
  unsuccessful: 3,
  /** The wait ended without an outcome: it timed out, or the request needs input or has stalled. */
  unfinished: 4,
} as const;
