import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A loopback TCP proxy in front of a test's server, which drops connections on demand. */
export async function startLossyProxy(sandbox, server) {
  const links = new Set();
  let requests = "";
  let doomed;

  const listener = createServer((client) => {
    const upstream = connect(server.port, "127.0.0.1");
    const link = { client, upstream };
    links.add(link);
    client.on("data", (bytes) => {
      // The response must stay readable for `loseResponse`.
      const text = bytes.toString("latin1").replace(/accept-encoding: .*\r\n/i, "");
      requests += text;
      upstream.write(text, "latin1");
    });
    upstream.on("data", (bytes) => {
      if (!doomed?.pattern.test(bytes.toString())) return void client.write(bytes);
      doomed.resolve();
      doomed = undefined;
      client.destroy();
    });
    for (const socket of [client, upstream]) socket.on("error", () => {});
    client.on("close", () => upstream.end());
    upstream.on("close", () => {
      links.delete(link);
      client.destroy();
    });
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  sandbox.defer(() => {
    listener.close();
    for (const { upstream } of links) upstream.destroy();
  });

  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    /** Whether any request so far has matched. */
    carried: (pattern) => pattern.test(requests),
    /** Drops the next response that matches, with its connection. Resolves when that has happened. */
    loseResponse: (pattern) => new Promise((resolve) => doomed = { pattern, resolve }),
    /** Drops every connection, and resolves when the server has closed its side of each. */
    dropAll: () =>
      Promise.all([...links].map(({ client, upstream }) => {
        client.destroy();
        return new Promise((resolve) => upstream.on("close", resolve));
      })),
  };
}
