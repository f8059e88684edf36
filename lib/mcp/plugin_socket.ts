/**
 * The server's end of the socket that lib/clients/adapters/opencode/plugin.js listens on. Each line is one JSON object.
 */
import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { ClientWaker, HookInput } from "../clients/client_adapter.ts";

/** Connects to the socket at `path`, passes hook events to `handleHook`, and returns a waker that uses the socket. */
export function connectPluginSocket(
  path: string,
  handleHook: (input: HookInput) => Promise<string | undefined>,
): ClientWaker {
  const socket = connect({ path });
  const write = (message: object): Promise<void> =>
    new Promise((resolve, reject) => {
      socket.write(`${JSON.stringify(message)}\n`, (error) => error ? reject(error) : resolve());
    });
  const logError = ({ message }: Error): void => console.error("mcpmessage: cannot reach the plugin: %s", message);
  const handleLine = async (line: string): Promise<void> => {
    const { id, ...input } = JSON.parse(line);
    await write({ id, text: await handleHook(input) });
  };
  createInterface({ input: socket }).on("error", logError).on("line", (line) => handleLine(line).catch(logError));
  return { mayDrop: true, wake: (text, session) => write({ session, text }) };
}
