// The messages between the pool and a worker: a type byte, the payload's length in four bytes, and the payload.
import { Buffer } from "node:buffer";

/** The pool sends `start`, `stdin`, `stdinEnd` and `reset`. A worker sends `stdout`, `stderr`, `exit` and `idle`. */
const FRAME_TYPES = ["start", "stdin", "stdinEnd", "reset", "stdout", "stderr", "exit", "idle"];
const HEADER_BYTES = 5;

export function encodeFrame(type, payload = "") {
  const frame = Buffer.concat([Buffer.alloc(HEADER_BYTES), Buffer.from(payload)]);
  frame.writeUInt8(FRAME_TYPES.indexOf(type), 0);
  frame.writeUInt32BE(frame.length - HEADER_BYTES, 1);
  return frame;
}

/** Yields the frames in `chunks`. Reads a chunk only when the next frame is requested and incomplete. */
export async function* decodeFrames(chunks) {
  let [pending, pendingBytes, requiredBytes] = [[], 0, HEADER_BYTES];
  for await (const chunk of chunks) {
    pending.push(chunk);
    pendingBytes += chunk.length;
    if (pendingBytes < requiredBytes) continue;
    let bytes = Buffer.concat(pending);
    while (bytes.length >= (requiredBytes = HEADER_BYTES + (bytes.length < HEADER_BYTES ? 0 : bytes.readUInt32BE(1)))) {
      yield { type: FRAME_TYPES[bytes[0]], payload: bytes.subarray(HEADER_BYTES, requiredBytes) };
      bytes = bytes.subarray(requiredBytes);
    }
    [pending, pendingBytes] = [[bytes], bytes.length];
  }
}
