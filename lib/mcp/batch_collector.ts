// @ts-types="@modelcontextprotocol/sdk/types"
import type { RequestId } from "@modelcontextprotocol/sdk/types.js";

/** The maximum number of messages in a JSON-RPC batch. The SDK's HTTP transport has the same limit. */
export const MAX_BATCH_SIZE = 100;

interface PendingBatch {
  /** The ids of the requests that have no response yet. An id occurs once for each request that has it. */
  readonly pendingIds: RequestId[];
  readonly responses: object[];
}

/** Collects the responses to each JSON-RPC batch, and writes them as one array. */
export class BatchCollector {
  readonly #batches = new Set<PendingBatch>();
  readonly #write: (responses: object[]) => void;

  constructor(write: (responses: object[]) => void) {
    this.#write = write;
  }

  /** Starts a batch of the requests `pendingIds`. `responses` are the errors for its invalid messages. */
  addBatch(pendingIds: RequestId[], responses: object[]): void {
    const batch = { pendingIds, responses };
    this.#batches.add(batch);
    this.#flushIfComplete(batch);
  }

  /** Completes request `id`, without `response` if it was cancelled. Returns false if `id` is in no pending batch. */
  completeRequest(id: RequestId, response?: object): boolean {
    const batch = this.#batches.values().find(({ pendingIds }) => pendingIds.includes(id));
    if (!batch) return false;
    batch.pendingIds.splice(batch.pendingIds.indexOf(id), 1);
    if (response) batch.responses.push(response);
    this.#flushIfComplete(batch);
    return true;
  }

  #flushIfComplete(batch: PendingBatch): void {
    if (batch.pendingIds.length > 0) return;
    this.#batches.delete(batch);
    if (batch.responses.length > 0) this.#write(batch.responses);
  }
}
