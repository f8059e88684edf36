import { Buffer } from "node:buffer";
import { crc32, deflateSync } from "node:zlib";

/** Returns a greyscale PNG. `shade(x, y)` returns each pixel's value. */
export function createPng(width, height, shade = (x, y) => x + y) {
  const encodeUint32 = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  function encodeChunk(type, data) {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([encodeUint32(data.length), body, encodeUint32(crc32(body))]);
  }
  const getPixel = (_, at) => at % (width + 1) === 0 ? 0 : shade(at % (width + 1) - 1, Math.floor(at / (width + 1)));
  return new Uint8Array(Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    encodeChunk("IHDR", Buffer.concat([encodeUint32(width), encodeUint32(height), Buffer.of(8, 0, 0, 0, 0)])),
    encodeChunk("IDAT", deflateSync(Uint8Array.from({ length: (width + 1) * height }, getPixel))),
    encodeChunk("IEND", Buffer.alloc(0)),
  ]));
}
