// The PATH of a sandbox. It contains no system directory, which could hold a real client or notifier.
import { delimiter, dirname, join } from "node:path";
import { findProgramPath } from "./platform.ts";

/** Notifier stubs, so that no test raises a notification on a real desktop. */
export const STUB_NOTIFIER_DIRECTORY = join(import.meta.dirname, "notifiers");

/** The programs that the product, the test wrappers and the stub scripts run. */
const TOOLS = ("git sh bash env script nsenter unshare bwrap " +
  "basename cat cp dirname echo grep head ln ls mkdir mv printenv printf readlink rm sed sleep touch uname")
  .split(" ").map((name) => [name, findProgramPath(name)]).filter(([, path]) => path);

/** Creates `root/bin` for a test's own programs, and `root/tools` with a link to Deno and to each tool. */
export function createSandboxPath(root) {
  const [bin, tools] = [join(root, "bin"), join(root, "tools")];
  const isWindows = Deno.build.os === "windows";
  for (const directory of [bin, tools]) Deno.mkdirSync(directory, { recursive: true });
  const deno = join(tools, isWindows ? "deno.exe" : "deno");
  Deno.symlinkSync(Deno.execPath(), deno, { type: "file" });
  if (isWindows) {
    // On Windows these tools load their files from the directory of their executable.
    const directories = ["git", "pwsh"].map(findProgramPath).filter(Boolean).map((path) => dirname(path));
    return { deno, PATH: [bin, tools, ...directories].join(delimiter) };
  }
  for (const [name, path] of TOOLS) Deno.symlinkSync(path, join(tools, name));
  return { deno, PATH: [bin, STUB_NOTIFIER_DIRECTORY, tools].join(delimiter) };
}
