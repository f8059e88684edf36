/** Buffers the lines of a stream, so that the writer never blocks and a test can wait for a line. */
export function collectLines(stream, onLine = (_line) => {}) {
  const all = [];
  let ended = false;
  let change = Promise.withResolvers();

  function notifyWaiters() {
    change.resolve();
    change = Promise.withResolvers();
  }

  const done = (async () => {
    await forEachLine(stream, (line) => {
      all.push(line);
      onLine(line);
      notifyWaiters();
    });
    ended = true;
    notifyWaiters();
  })();

  return {
    all,
    /** Resolves when the stream has ended. */
    done,
    text: () => all.join("\n"),
    /** Resolves to the first matching line, past or future. Rejects if the stream ends without one. */
    async find(pattern) {
      for (let next = 0;; next++) {
        while (next === all.length) {
          if (ended) throw new Error(`The stream ended with no line like ${pattern}:\n${all.slice(-20).join("\n")}`);
          await change.promise;
        }
        if (pattern.test(all[next])) return all[next];
      }
    },
  };
}

/** Calls `onLine` for each complete line without buffering. A trailing partial line is dropped. */
export async function forEachLine(stream, onLine) {
  let start = "";
  for await (const chunk of stream.pipeThrough(new TextDecoderStream())) {
    const parts = chunk.split("\n");
    parts[0] = start + parts[0];
    start = parts.pop();
    for (const line of parts) onLine(line);
  }
}
