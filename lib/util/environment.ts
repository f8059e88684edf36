/** Environment variables, passed as a parameter to prevent implicit reads of the process environment. */
export type Environment = Readonly<Record<string, string | undefined>>;

/**
 * Returns the home directory that clients use. On Windows, Git Bash and some corporate networks set `HOME` to another
 * path.
 */
export function getHomeDirectory({ HOME, USERPROFILE }: Environment): string | undefined {
  return (Deno.build.os === "windows" && USERPROFILE) || HOME || undefined;
}

/** Returns the directory that contains a user's mailbox and tokens. */
export function getStateDirectory(home: string): string {
  return `${home}/.mcpmessage`;
}
