// Two chats over each way to reach a mailbox. All have the tools' methods, and return the result as parsed JSON.
import { join } from "node:path";
import { connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../tests/support/chat.ts";

/**
 * A pair for stdio, HTTP, --remote and the command line, on chats that a filled mailbox has. The reader is alone in
 * `group`, and `attachment(name, text)` gives the arguments with which the sender attaches a text.
 */
export async function createTransportPairs(sandbox) {
  const server = await startServer(sandbox);
  const transports = {
    "stdio": (name, register) => connectStdioChat(sandbox, { name, register }),
    "HTTP": (name, register) => connectHttpChat(sandbox, server, { name, register }),
    "--remote": (name, register) => connectRemoteChat(sandbox, server, { name, register }),
    "CLI": async (name, register) => {
      const chat = await connectStdioChat(sandbox, { name, register });
      await readAll(chat);
      await chat.close();
      return createCliChat(sandbox, name);
    },
  };
  const pairs = [];
  for (const [name, connect] of Object.entries(transports)) {
    const group = `group-${"abcd"[pairs.length].repeat(4)}`;
    const [sender, reader] = await Promise.all(
      [[], [group]].map((groups, side) => connect(`chat-${2 * pairs.length + side}`, { takeover: true, groups })),
    );
    const attachment = (file, text) => {
      Deno.writeTextFileSync(join(sandbox.project, file), text);
      return name === "HTTP" ? { data: text } : { files: [file] };
    };
    await readAll(reader);
    pairs.push({ name, sender, reader, group, attachment });
  }
  return pairs;
}

async function readAll(chat) {
  while ((await chat.inbox({ limit: 200 })).more);
}

/** Each call is a new process. There is no `register`, since `--as` does that in passing. */
function createCliChat(sandbox, name) {
  const run = async (args, input) => JSON.parse(await sandbox.run([...args.map(String), "--json"], { input }));
  const formatFlags = (options) =>
    Object.entries(options).flatMap(([key, value]) => [`--${key.replace("_", "-")}`, ...value === true ? [] : [value]]);
  return {
    name,
    log: () => sandbox.run(["log", "--json"]),
    listChats: () => run(["chats"]),
    send: ({ text, data, ...options }) => {
      return run(
        ["send", "--as", name, ...formatFlags({ ...options, ...data && { data: JSON.stringify(data) } })],
        text,
      );
    },
    inbox: ({ search, ...options } = {}) =>
      run(search ? ["search", search] : ["inbox", "--as", name, ...formatFlags(options)]),
    thread: ({ id }) => run(["thread", id]),
    read: ({ id, ...options }) => run(["read", id, ...formatFlags(options)]),
  };
}
