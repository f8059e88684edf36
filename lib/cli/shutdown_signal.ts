/** Returns a signal that aborts on SIGINT or SIGTERM. A second SIGINT or SIGTERM exits the process immediately. */
export function createShutdownSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    Deno.addSignalListener(signal, () => controller.signal.aborted ? Deno.exit(1) : controller.abort());
  }
  return controller.signal;
}

/** Resolves on SIGINT or SIGTERM. */
export function waitForShutdownSignal(): Promise<void> {
  return new Promise((resolve) => createShutdownSignal().addEventListener("abort", () => resolve()));
}

/** Returns a signal that aborts when stdin ends or fails. Discards its content. */
export function createStdinEndSignal(): AbortSignal {
  const controller = new AbortController();
  async function drainStdin(): Promise<void> {
    while (await Deno.stdin.read(new Uint8Array(1024)) !== null);
  }
  drainStdin().catch(() => {}).then(() => controller.abort());
  return controller.signal;
}
