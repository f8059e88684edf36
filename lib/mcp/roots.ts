/** Resolves the client's working directory from its MCP roots. It can differ from the server's start directory. */
import { fileURLToPath } from "node:url";
// @ts-types="@modelcontextprotocol/sdk/types"
import { RootsListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import { isPathWithin } from "../util/paths.ts";
import type { MailServer } from "./server.ts";

/** Short, because the first tool call blocks on the `roots/list` response. */
const ROOTS_TIMEOUT_MS = 2_000;

/** Looser than the SDK's schema, because some clients give a bare path. */
const ROOTS_SCHEMA = z.object({ roots: z.array(z.object({ uri: z.string() })) });

/**
 * Returns a function that resolves the working directory. The result is cached until the client reports changed roots.
 */
export function createRootsResolver(server: MailServer, startDirectory: string): () => Promise<string> {
  let directory: Promise<string> | undefined;
  server.setNotificationHandler(RootsListChangedNotificationSchema, () => directory = undefined);
  const requestRoots = () => server.request({ method: "roots/list" }, ROOTS_SCHEMA, { timeout: ROOTS_TIMEOUT_MS });
  return () =>
    directory ??= requestRoots().then(
      (response) => selectWorkingDirectory(response, startDirectory),
      () => startDirectory,
    );
}

/** Returns `startDirectory` if it is within a root or no root exists, and otherwise the first existing root. */
function selectWorkingDirectory({ roots }: z.output<typeof ROOTS_SCHEMA>, startDirectory: string): string {
  const directories = roots.flatMap(({ uri }) => findLocalDirectory(uri) ?? []);
  return directories.some((directory) => isPathWithin(startDirectory, directory))
    ? startDirectory
    : directories[0] ?? startDirectory;
}

/** Returns `undefined` if `uri` is a file, or does not exist on this machine. */
function findLocalDirectory(uri: string): string | undefined {
  try {
    const path = uri.startsWith("file:") ? fileURLToPath(uri) : uri;
    return Deno.statSync(path).isDirectory ? Deno.realPathSync(path) : undefined;
  } catch {
    return undefined;
  }
}
