import type { ClientTraits, ToolCall } from "../clients/client_adapter.ts";
import { detectClientTraits } from "../clients/client_traits.ts";
import { findDirectoryRecordKey } from "../clients/hooks/common_protocol.ts";
import { withClient } from "../mail/model/call_context.ts";
import type { Environment } from "../util/environment.ts";
import { delay } from "../util/async.ts";
import { resolveWorkspace } from "../util/git_repository.ts";
import { createHookTool } from "./hook_tool.ts";
import { createRootsResolver } from "./roots.ts";
import { MailServer, type McpServerOptions, type ToolCallRoute } from "./server.ts";
import { StdioSessionManager } from "./stdio_session_manager.ts";
import { StdioLineTransport } from "./stdio_transport.ts";
import { isBlockingCall } from "../tools/arguments.ts";
import { registerTool } from "../tools/mail/register.ts";

/** Shutdown timeouts: first for in-flight calls to complete, then for the sessions to release their names. */
const DRAIN_TIMEOUT_MS = 400;
const CLOSE_TIMEOUT_MS = 300;

export interface StdioServerOptions
  extends Pick<McpServerOptions, "toolCatalog" | "mailboxClient" | "files" | "output" | "packed"> {
  readonly env: Environment;
  /** The wake budget, or `undefined` if waking is disabled. */
  readonly wakeBudget?: number;
  /** The working directory that the user specified. If `undefined`, the client's roots are requested. */
  readonly workingDirectory?: string;
  /** Returns the working directory that a hook recorded under `key`. */
  findRecordedDirectory(key: string): Promise<string | undefined>;
  /** Resolves when the process receives a termination signal. */
  readonly stopped: Promise<void>;
}

/** Serves one client on stdin and stdout until the client disconnects or `options.stopped` resolves. */
export async function serveStdio(options: StdioServerOptions): Promise<void> {
  const { toolCatalog, env, wakeBudget } = options;
  const transport = new StdioLineTransport();
  const sessions = new StdioSessionManager(options.mailboxClient, () => server.notifyInboxChanged());
  const startDirectory = options.workingDirectory ?? Deno.cwd();
  let traits: ClientTraits = { isSharedServer: false };
  let getClientDirectory = (): Promise<string> => Promise.resolve(startDirectory);
  let activeCallCount = 0;

  async function resolveCallDirectory({ name, arguments: args }: ToolCall): Promise<string> {
    const recordKey = traits.recordsWorkingDirectory && !options.workingDirectory && findDirectoryRecordKey(name, args);
    const recordedDirectory = recordKey && await options.findRecordedDirectory(recordKey);
    // The record of a send or an inbox call has a less specific key, so it never overrides a known repository.
    if (recordedDirectory && (name === registerTool.name || !options.mailboxClient.context.workspace.repository)) {
      getClientDirectory = () => Promise.resolve(recordedDirectory);
    }
    return await getClientDirectory();
  }

  async function route(call: ToolCall): Promise<ToolCallRoute> {
    const { conversation, args = call.arguments ?? {} } = traits.parseCall?.(call) ?? {};
    const session = sessions.getOrCreateSession(conversation);
    const { mailboxClient } = session;
    // A concurrent call from another Codex thread replaces the connection's context.
    const context = withClient(mailboxClient.context, { name: options.mailboxClient.context.client.name });
    const readConversation: ToolCallRoute["readConversation"] = async (exchangeCount, subagentId) =>
      (await import("../clients/transcripts/own_conversation.ts"))
        .readToolCallerConversation({ context: withClient(context, { subagentId }), conversation }, exchangeCount, env);
    const resumeWakes = session.beginCall(isBlockingCall(args));
    if (!isBlockingCall(args)) activeCallCount++;
    const directory = await resolveCallDirectory(call);
    // A registration records the repository's origin, which may have changed since startup.
    if (directory !== mailboxClient.context.workspace.cwd || call.name === registerTool.name) {
      mailboxClient.context = {
        ...mailboxClient.context,
        workspace: { ...mailboxClient.context.workspace, ...resolveWorkspace(directory, env) },
      };
    }
    const files = options.files && { ...options.files, directory };
    return {
      mailboxClient,
      files,
      readConversation,
      args,
      onEnd: isBlockingCall(args) ? resumeWakes : () => activeCallCount--,
    };
  }

  const server: MailServer = new MailServer({
    ...options,
    toolCatalog: toolCatalog.hasMail
      ? { ...toolCatalog, tools: [...toolCatalog.tools, createHookTool(env)] }
      : toolCatalog,
    async onInitialize(client, { roots }): Promise<void> {
      if (!toolCatalog.hasMail) return;
      traits = detectClientTraits(client, env);
      options.mailboxClient.context = withClient(options.mailboxClient.context, { name: client });
      if (roots && !options.workingDirectory) getClientDirectory = createRootsResolver(server, startDirectory);
      await sessions.start(traits, wakeBudget, env);
    },
    onSubscribe: () => sessions.defaultSession.startWatching(),
    route,
  });
  server.onerror = () => transport.rejectCurrentLine();
  await server.connect(transport);

  await Promise.race([transport.ended, options.stopped]);
  sessions.stopWatching();
  // A client that pipes its requests closes stdin before the responses are sent.
  const drainDeadline = performance.now() + DRAIN_TIMEOUT_MS;
  do await delay(1); while (activeCallCount > 0 && performance.now() < drainDeadline);
  // Closing cancels the long polls, so that none marks undeliverable mail as read.
  await server.close();
  await Promise.race([delay(1).then(() => sessions.close()), delay(CLOSE_TIMEOUT_MS)]);
}
