import { ENTRY_POINTS, getEntryPointUrl } from "../../program.ts";
import { DEFAULT_WAKE_BUDGET, MAX_CONFIGURABLE_WAIT_SECONDS, MAX_WAIT_SECONDS } from "../../limits.ts";
import { type CliCommand, createUsageError, rejectOptions } from "../command.ts";
import { MAILBOX_HELP, MAILBOX_OPTIONS } from "../mailbox_location.ts";

export const command: CliCommand = {
  help: `Usage: mcpmessage [serve] [options]

Serves MCP: to one chat over stdio, or to many over HTTP.

${MAILBOX_HELP}
  --project NAME    The chat's project, instead of this directory's repository (MCPMESSAGE_PROJECT)
  --transport T     stdio (the default) or streamable-http, for short http
  --host, --port    Where HTTP listens: 127.0.0.1, and $PORT or 8000. Port 0 picks one
  --allow-host A,B  Host names to answer to behind a proxy (MCPMESSAGE_ALLOW_HOST)
  --public-url URL  The address at which clients reach this server, for OAuth (MCPMESSAGE_PUBLIC_URL)
  --allow-insecure  Serve HTTP without a token, or send one over plain HTTP
  --folder DIR      The directory that the chat works in (default: the one that its client names, else this one)
  --toolsets A,B    mail (the default), documents, agent-mailbox
  --documents DIR   Serve this directory of JSON documents
  --output FORM     Results as text for a model (the default) or as json for a program
  --no-compression  Show data as compact JSON, not packed
  --max-wait N      The longest wait of one call, in seconds (${MAX_WAIT_SECONDS}; at most ${MAX_CONFIGURABLE_WAIT_SECONDS}). Raise the client's timeout too
  --wake            Start a turn in this chat when mail comes for it
  --wake-budget N   At most this many such turns between two prompts by the user (${DEFAULT_WAKE_BUDGET})

Example: mcpmessage --transport http --port 8000`,
  options: {
    ...MAILBOX_OPTIONS,
    project: { type: "string" },
    transport: { type: "string" },
    host: { type: "string" },
    port: { type: "string" },
    "allow-host": { type: "string" },
    "public-url": { type: "string" },
    folder: { type: "string" },
    toolsets: { type: "string" },
    documents: { type: "string" },
    output: { type: "string" },
    "no-compression": { type: "boolean" },
    "max-wait": { type: "string" },
    wake: { type: "boolean" },
    "wake-budget": { type: "string" },
  },
  async run(invocation): Promise<void> {
    const { positionals, values, env } = invocation;
    if (positionals.length > 0) throw createUsageError(`Put the command ${JSON.stringify(positionals[0])} first.`);
    const transport = values.transport ?? (env.DENO_DEPLOY === "true" ? "http" : "stdio");
    if (transport === "stdio") {
      rejectOptions(invocation, ["host", "port", "allow-host", "public-url"], "over stdio. Add --transport http");
      if (!invocation.switches.has("wake")) rejectOptions(invocation, ["wake-budget"], "without --wake");
      return await (await import("../server/stdio.ts")).runStdioServer(invocation);
    }
    if (transport !== "http" && transport !== "streamable-http") {
      throw createUsageError("--transport is stdio or http.");
    }
    rejectOptions(invocation, ["wake", "wake-budget"], "over HTTP: only a stdio server can wake its chat");
    rejectOptions(invocation, ["project"], "over HTTP, where each chat registers with its own");
    const { runHttpServer }: typeof import("../server/http.ts") = await import(
      getEntryPointUrl(ENTRY_POINTS.http)
    );
    await runHttpServer(invocation);
  },
};
