import { AppError, toAppError } from "../../../util/app_error.ts";
import type { KvConnection } from "../../connection.ts";
import { delay, runWithTimeout } from "../../../util/async.ts";
import { RemoteStoreError } from "../../errors.ts";
import { RESEND_TIMEOUT_MS, STORE_TIMEOUT_MS } from "../../limits.ts";
import { CircuitBreaker } from "./circuit_breaker.ts";

/** Connects to the KV Connect `url` or, if `url` is undefined, to the hosting platform's default database. */
export async function connectRemoteDatabase(
  url: string | undefined,
  resendMs: number = RESEND_TIMEOUT_MS,
): Promise<KvConnection> {
  const open = (): Promise<Deno.Kv> => Deno.openKv(url);
  try {
    return new RemoteKvConnection(
      await runWithTimeout(open(), STORE_TIMEOUT_MS, () => new RemoteStoreError()),
      open,
      resendMs,
    );
  } catch (cause) {
    if (cause instanceof RemoteStoreError) throw cause;
    const hint = "Check its URL and DENO_KV_ACCESS_TOKEN, or try again later.";
    const reason = toAppError(cause).message;
    throw new AppError("store_failed", `Cannot open the hosted database (${reason}). ${hint}`, { cause });
  }
}

/**
 * Adds timeouts to Deno's KV Connect client. A call that fails or times out is retried once on a new client, since the
 * cause may be the old client's socket or expired credentials.
 */
class RemoteKvConnection implements KvConnection {
  readonly #open: () => Promise<Deno.Kv>;
  readonly #resendMs: number;
  /** Reads and commits have separate breakers, because a database may serve reads while commits time out. */
  readonly #breakers: { readonly read: CircuitBreaker; readonly commit: CircuitBreaker };
  #kv: Deno.Kv;
  #replaced = new AbortController();
  #renewal = { at: -Infinity, done: Promise.resolve() };
  #closed = false;

  constructor(kv: Deno.Kv, open: () => Promise<Deno.Kv>, resendMs: number) {
    this.#kv = kv;
    this.#open = open;
    this.#resendMs = resendMs;
    this.#breakers = { read: new CircuitBreaker(resendMs), commit: new CircuitBreaker(resendMs) };
  }

  async execute<T>(kind: "read" | "commit", call: (kv: Deno.Kv) => Promise<T>): Promise<T> {
    const breaker = this.#breakers[kind];
    const send = (): Promise<T> => call(this.#kv).finally(() => breaker.reset());
    const createTimeoutError = (): RemoteStoreError => (breaker.trip(), new RemoteStoreError());
    if (breaker.isTripped) await this.#prepareRetry(breaker, performance.now() + this.#resendMs);
    const deadline = performance.now() + this.#resendMs * STORE_TIMEOUT_MS / RESEND_TIMEOUT_MS;
    const first = send();
    try {
      return await runWithTimeout(first, this.#resendMs, createTimeoutError);
    } catch (error) {
      if (this.#closed) throw new RemoteStoreError(error);
    }
    // The first attempt may only be slow, so its response is still accepted.
    let hasResponse = false;
    const second = this.#prepareRetry(breaker, deadline).then(() => hasResponse ? first : send());
    const firstSuccess = Promise.any([first.then((value) => (hasResponse = true, value)), second]).catch(
      ({ errors }) => {
        throw errors[1] instanceof RemoteStoreError ? errors[1] : new RemoteStoreError(errors[1]);
      },
    );
    return await runWithTimeout(firstSuccess, deadline - performance.now(), createTimeoutError);
  }

  /** The stream fails when its client is replaced. */
  watch(key: Deno.KvKey): ReadableStream<Deno.KvEntryMaybe<unknown>[]> {
    return this.#kv.watch([key]).pipeThrough(new TransformStream(), { signal: this.#replaced.signal });
  }

  close(): void {
    this.#closed = true;
    for (const breaker of Object.values(this.#breakers)) breaker.reset();
    this.#kv.close();
  }

  /**
   * Waits until `breaker` permits a retry, then replaces the client. Calls that failed together share one new client.
   */
  async #prepareRetry(breaker: CircuitBreaker, deadline: number): Promise<void> {
    if (!await breaker.waitForPermit(deadline) || this.#closed) throw new RemoteStoreError();
    const [now, reopenTimeoutMs] = [performance.now(), this.#resendMs / 2];
    if (now - this.#renewal.at > reopenTimeoutMs) {
      // Opening a client contacts the database, so it can also fail or hang. The old client then remains in use.
      const opened = new AbortController();
      this.#replaceClient().catch(() => {}).finally(() => opened.abort());
      this.#renewal = { at: now, done: delay(reopenTimeoutMs, opened.signal) };
    }
    await this.#renewal.done;
  }

  async #replaceClient(): Promise<void> {
    const newClient = await this.#open();
    if (this.#closed) return newClient.close();
    this.#replaced.abort();
    this.#kv.close();
    [this.#kv, this.#replaced] = [newClient, new AbortController()];
  }
}
