import { join } from "node:path";
import { collectLines } from "./lines.ts";

const UNSHARE = ["--user", "--map-root-user", "--mount"];
const CLEARED = { clearEnv: true, env: { PATH: "/usr/bin:/bin" } };

/** Whether this account may mount a tmpfs in a namespace of its own. */
export function canMountTmpfs() {
  try {
    const args = [...UNSHARE, "sh", "-c", "mount -t tmpfs tmpfs /mnt && command -v nsenter"];
    return new Deno.Command("unshare", { args, ...CLEARED }).outputSync().success;
  } catch {
    return false;
  }
}

/** Mounts a disk of a few megabytes, visible only to processes started with `options`, which store their mailbox on it. */
export async function mountSmallDisk(sandbox, megabytes) {
  const directory = join(sandbox.root, "disk");
  await Deno.mkdir(directory);
  const script = `mount -t tmpfs -o size=${megabytes}m tmpfs "$0" && echo mounted && exec cat`;
  const keeper = new Deno.Command("unshare", {
    args: [...UNSHARE, "sh", "-c", script, directory],
    stdin: "piped",
    stdout: "piped",
    ...CLEARED,
  }).spawn();
  sandbox.defer(async () => {
    await keeper.stdin.close();
    await keeper.status;
  });
  await collectLines(keeper.stdout).find(/mounted/);
  const ballast = `/proc/${keeper.pid}/root${directory}/ballast`;
  const enter = [`--target=${keeper.pid}`, "--user", "--mount", "--preserve-credentials", "--wd=."];

  return {
    options: {
      wrapper: ["nsenter", ...enter],
      env: { MCPMESSAGE_DB: join(directory, "mail", "mail.kv") },
    },
    /** Fills all remaining disk space. */
    fill() {
      try {
        Deno.writeFileSync(ballast, new Uint8Array(megabytes * 2 ** 20 + 1));
      } catch (error) {
        if (/No space left/.test(error.message)) return;
        throw error;
      }
      throw new Error("The disk did not fill up");
    },
    grow(megabytes) {
      const args = [...enter, "mount", "-o", `remount,size=${megabytes}m`, directory];
      const { success, stderr } = new Deno.Command("nsenter", { args, ...CLEARED }).outputSync();
      if (!success) throw new Error(new TextDecoder().decode(stderr));
    },
    free: () => Deno.removeSync(ballast),
  };
}
