import type { hash } from "node:crypto";

/** Returns the base64url SHA-256 of `content`. Loads `node:crypto` lazily, because it would add 20 ms to startup. */
export function hashSha256(content: string | Uint8Array): string {
  const crypto: { hash: typeof hash } = process.getBuiltinModule("node:crypto");
  return crypto.hash("sha256", content, "base64url");
}
