const encoder = new TextEncoder();

const decoder = new TextDecoder();

export function encodeUtf8(text: string): Uint8Array {
  return encoder.encode(text);
}

export function decodeUtf8(bytes: unknown): string | undefined {
  return bytes instanceof Uint8Array ? decoder.decode(bytes) : undefined;
}
