// Deno's KV Connect client writes a request's headers and body separately, with Nagle's algorithm on. The body then
// waits for the ACK of the headers, which Linux delays by 40 ms unless the server has data to send.
import { Buffer } from "node:buffer";

const FRAME_HEADER_BYTES = 9;
/** An empty frame of an undefined type, which an HTTP/2 client must ignore (RFC 9113, section 4.1). */
const IGNORED_FRAME = Buffer.from([0, 0, 0, 0xff, 0, 0, 0, 0, 0]);

/** Relays a connection in both directions. On HTTP/2, answers each chunk from the client with an ignored frame. */
export function relayWithImmediateAck(clientSocket, serverSocket) {
  let isHttp2;
  let hasSentPreface = false;
  let pending = Buffer.alloc(0);
  clientSocket.on("data", (chunk) => {
    isHttp2 ??= chunk.toString("latin1", 0, 3) === "PRI";
    if (hasSentPreface) clientSocket.write(IGNORED_FRAME);
  }).pipe(serverSocket);

  // Only complete frames are relayed, so that an ignored frame never lands inside another.
  serverSocket.on("end", () => clientSocket.end()).on("data", (chunk) => {
    if (!isHttp2) return void clientSocket.write(chunk);
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= FRAME_HEADER_BYTES) {
      const frameLength = FRAME_HEADER_BYTES + pending.readUIntBE(0, 3);
      if (pending.length < frameLength) return;
      clientSocket.write(pending.subarray(0, frameLength));
      pending = pending.subarray(frameLength);
      hasSentPreface = true;
    }
  });
}
