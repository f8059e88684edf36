import { join } from "node:path";
import { html } from "hono/html";
import type { Environment } from "../util/environment.ts";
import { toAppError } from "../util/app_error.ts";
import { requireStateDirectory } from "./mailbox_location.ts";
import { printToStderr } from "./output/print.ts";

const BROWSER_COMMANDS: Readonly<Record<string, readonly string[]>> = {
  darwin: ["open"],
  windows: ["rundll32", "url.dll,FileProtocolHandler"],
};

/** Opens the secret `link` through a private redirect page, because other accounts can read a process's arguments. */
export function openInBrowser(link: string, env: Environment): void {
  const [program, ...args] = BROWSER_COMMANDS[Deno.build.os] ?? ["xdg-open"];
  try {
    args.push(writeRedirectPage(link, requireStateDirectory(env)));
    // Detach the child, so that Ctrl-C in this terminal does not terminate the browser.
    new Deno.Command(program, { args, stdin: "null", stdout: "null", stderr: "null", detached: true }).spawn().unref();
    printToStderr("If your browser does not show the dashboard, open the link yourself.");
  } catch (error) {
    printToStderr(`No browser was opened, so open the link yourself. ${toAppError(error).message}`);
  }
}

function writeRedirectPage(link: string, directory: string): string {
  const page = html`<!DOCTYPE html><meta http-equiv="refresh" content="0;url=${link}"><a href="${link}">Log in</a>`;
  const path = join(directory, "login.html");
  Deno.mkdirSync(directory, { recursive: true, mode: 0o700 });
  // Write a new file and rename it, so that the page is private regardless of the previous file's mode.
  const temporaryPath = Deno.makeTempFileSync({ dir: directory });
  Deno.writeTextFileSync(temporaryPath, String(page));
  Deno.renameSync(temporaryPath, path);
  return path;
}
