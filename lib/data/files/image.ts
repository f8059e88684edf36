import { imageDimensionsFromData } from "image-dimensions";
import { MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS } from "../../limits.ts";
import { formatByteSize } from "../../util/format.ts";

export interface ImageInfo {
  readonly mimeType: string;
  /** Such as `PNG image, 1280x720`. */
  readonly label: string;
  /** Why the image cannot be sent to a model. An image that the API rejects would fail every later turn of the chat. */
  readonly unsupportedReason?: string;
}

/** Detects truncated images by type, such as a file that was attached while it was being written. */
const COMPLETENESS_CHECKS: Readonly<Record<string, (bytes: Uint8Array) => boolean>> = {
  png: (bytes) => containsMarker(bytes, [0x49, 0x45, 0x4e, 0x44, 0xae, 0x42, 0x60, 0x82]),
  jpeg: (bytes) => containsMarker(bytes, [0xff, 0xd9]),
  gif: (bytes) => bytes.findLast(Boolean) === 0x3b,
  webp: (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getUint32(4, true) + 8 <= bytes.length,
};

/** Detects a PNG, JPEG, GIF or WebP image from `bytes`, regardless of the file name. */
export function detectImage(bytes: Uint8Array): ImageInfo | undefined {
  const { type = "", width = 0, height = 0 } = imageDimensionsFromData(bytes) ?? {};
  if (!Object.hasOwn(COMPLETENESS_CHECKS, type)) return undefined;
  const unsupportedReason = width * height === 0 || !COMPLETENESS_CHECKS[type](bytes)
    ? "it is damaged or cut off"
    : bytes.length > MAX_IMAGE_BYTES || Math.max(width, height) > MAX_IMAGE_PIXELS
    ? `a model takes at most ${formatByteSize(MAX_IMAGE_BYTES)} and ${MAX_IMAGE_PIXELS} pixels a side`
    : undefined;
  return { mimeType: `image/${type}`, label: `${type.toUpperCase()} image, ${width}x${height}`, unsupportedReason };
}

/** Searches all of `bytes` backwards, because other data may follow an image's end marker. */
function containsMarker(bytes: Uint8Array, marker: readonly number[]): boolean {
  return bytes.findLastIndex((byte, offset) =>
    byte === marker[0] && marker.every((next, i) => bytes[offset + i] === next)
  ) >=
    0;
}
