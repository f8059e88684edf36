// Tracks what the operating system would reclaim when the product exits.
const { core } = Deno[Deno.internal];
const { setTimeout, clearTimeout, addEventListener, removeEventListener } = globalThis;

/** The time within which a worker must have no pending operation left, or else exits. */
const IDLE_TIMEOUT_MS = 200;

export class ProcessResources {
  #initialResourceIds = Object.keys(core.resources());
  #timers = new Set();
  #signalListeners = [];
  #unloadListeners = new Set();
  #isReleased = false;

  /** Replaces the global functions that create timers and listeners. */
  constructor() {
    for (const name of ["setTimeout", "setInterval"]) {
      const createTimer = globalThis[name];
      globalThis[name] = (...args) => {
        const timer = createTimer(...args);
        if (this.#isReleased) clearTimeout(timer);
        else this.#timers.add(timer);
        return timer;
      };
    }
    const { addSignalListener } = Deno;
    Deno.addSignalListener = (...args) => {
      this.#signalListeners.push(args);
      addSignalListener(...args);
    };
    globalThis.addEventListener = (type, listener) =>
      type === "unload" ? this.#unloadListeners.add(listener) : addEventListener(type, listener);
    globalThis.removeEventListener = (type, listener) =>
      type === "unload" ? this.#unloadListeners.delete(listener) : removeEventListener(type, listener);
  }

  dispatchUnload() {
    for (const listener of this.#unloadListeners) listener();
  }

  hasOpenDatabase() {
    return Object.values(core.resources()).includes("database");
  }

  /** Closes every file, socket and database, which also releases the locks. No timer fires until the process is idle. */
  releaseAll() {
    this.#isReleased = true;
    this.#unloadListeners.clear();
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
    for (const args of this.#signalListeners.splice(0)) Deno.removeSignalListener(...args);
    for (const id of this.#listOpenResourceIds()) core.tryClose(Number(id));
  }

  /** Resolves once the event loop is empty. Exits if code that was still running has kept or opened anything. */
  async waitUntilIdle() {
    const timer = setTimeout(() => Deno.exit(), IDLE_TIMEOUT_MS);
    Deno.unrefTimer(timer);
    await new Promise((resolve) =>
      addEventListener("beforeunload", (event) => resolve(event.preventDefault()), { once: true })
    );
    clearTimeout(timer);
    if (this.#listOpenResourceIds().length > 0) Deno.exit();
    this.#isReleased = false;
  }

  #listOpenResourceIds() {
    return Object.keys(core.resources()).filter((id) => !this.#initialResourceIds.includes(id));
  }
}
