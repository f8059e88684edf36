/** Selects the operating system's sandbox program. */
import { promisify } from "node:util";
import { SYSTEM_SANDBOX_REMEDIATIONS } from "../../clients/adapters/common/sandbox_errors.ts";
import { listProgramPaths } from "../../clients/program_paths.ts";
import type { PathRule } from "../../clients/sandbox_policy.ts";
import { AppError } from "../../util/app_error.ts";
import type { Environment } from "../../util/environment.ts";
import { findRealPath } from "../../util/git_repository.ts";
import { isPathWithin } from "../../util/paths.ts";
import { buildBubblewrapArguments } from "./bubblewrap.ts";
import { formatSeatbeltProfile, parseBoundPorts } from "./seatbelt.ts";

/** Returns the command line to which a command is appended. */
export type SandboxLauncher = (rules: readonly PathRule[], workingDirectory: string) => Promise<string[]>;

const MAX_NETSTAT_BYTES = 64 * 2 ** 20;

/** Throws if this system has no sandbox. Ignores programs in `untrustedDirectories`, which an agent can write. */
export function requireSandboxLauncher(env: Environment, untrustedDirectories: readonly string[]): SandboxLauncher {
  if (Deno.build.os === "darwin") {
    return async (rules) => ["/usr/bin/sandbox-exec", "-p", formatSeatbeltProfile(rules, await listBoundPorts())];
  }
  if (Deno.build.os !== "linux") {
    throw createSandboxError(`mcpmessage has none for ${Deno.build.os}`, "Use macOS or Linux, such as WSL 2.");
  }
  const program = listProgramPaths("bwrap", env).flatMap((path) => findRealPath(path) ?? [])
    .find((path) => !untrustedDirectories.some((directory) => isPathWithin(path, directory)));
  if (!program) {
    throw createSandboxError(
      'the program "bwrap" is not on the PATH',
      'Install bubblewrap, for example with "sudo apt install bubblewrap" or "sudo dnf install bubblewrap".',
    );
  }
  return (rules, workingDirectory) => Promise.resolve([program, ...buildBubblewrapArguments(rules, workingDirectory)]);
}

export function createSandboxError(cause: string, remediation?: string): AppError {
  remediation ??= SYSTEM_SANDBOX_REMEDIATIONS.find(([pattern]) => pattern.test(cause))?.[1] ?? "";
  return new AppError("bad_settings", `The sandbox for checks cannot start: ${cause}. ${remediation}`.trimEnd());
}

async function listBoundPorts(): Promise<number[]> {
  const { execFile } = await import("node:child_process");
  const { stdout } = await promisify(execFile)("/usr/sbin/netstat", ["-an"], { maxBuffer: MAX_NETSTAT_BYTES });
  return parseBoundPorts(stdout);
}
