/**
 * On Windows a detached process has no console, so each program that it starts (a client, git, taskkill) would open a
 * console window. A detached supervisor therefore restarts itself with a hidden console, which its children inherit.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { HIDE_CONSOLE_OPTION } from "../../agents/supervisor_launcher.ts";
import { getSelfCommand } from "../self_command.ts";

/** Runs this command line again without `--hide-console`, and returns its exit code. */
export async function restartWithHiddenConsole(): Promise<number> {
  const [program, ...args] = [...getSelfCommand(), ...Deno.args.filter((arg) => arg !== `--${HIDE_CONSOLE_OPTION}`)];
  // `Deno.Command` has no `windowsHide`, and that option has no effect with an inherited stream.
  const [exitCode] = await once(spawn(program, args, { stdio: "ignore", windowsHide: true }), "exit");
  return exitCode ?? 1;
}
