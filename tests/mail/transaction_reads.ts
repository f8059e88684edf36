/** The mailbox, with a count of the records that its transactions read. */
export function countTransactionReads(mailbox) {
  let count = 0;
  const createCountingProxy = (tx) =>
    new Proxy(tx, {
      get(_, name) {
        if (typeof tx[name] !== "function") return tx[name];
        return (...args) => {
          const result = tx[name](...args);
          if (name === "get") count++;
          if (name === "list") result.then(({ length }) => count += length);
          return result;
        };
      },
    });
  const transact = (work, ...rest) => mailbox.store.transact((tx) => work(createCountingProxy(tx)), ...rest);
  return { mailbox: { ...mailbox, store: { ...mailbox.store, transact } }, count: () => count };
}
