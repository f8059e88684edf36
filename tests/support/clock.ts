import { join } from "node:path";
import { pathToFileURL } from "node:url";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;

/** A wall clock that a test can set. Processes started with `options` read it; their timers are not affected. */
export function createFakeClock(sandbox) {
  const offsetFile = join(sandbox.root, "clock-offset");
  const preload = join(sandbox.root, "clock.js");
  Deno.writeTextFileSync(
    preload,
    `const Real = Date;
    const now = () => Real.now() + Number(Deno.readTextFileSync(${JSON.stringify(offsetFile)}));
    globalThis.Date = new Proxy(Real, {
      construct: (_, args) => args.length > 0 ? new Real(...args) : new Real(now()),
      get: (_, key) => key === "now" ? now : Real[key],
    });`,
  );

  /** Sets the clock's offset from the real time, in milliseconds. */
  function shift(ms) {
    Deno.writeTextFileSync(`${offsetFile}.new`, String(ms));
    Deno.renameSync(`${offsetFile}.new`, offsetFile);
  }

  shift(0);
  return { shift, options: { denoArgs: [`--preload=${pathToFileURL(preload)}`] } };
}
