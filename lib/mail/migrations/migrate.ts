/**
 * Runs migrations. The format key stores the progress, and each step compares and updates it in the step's own commit.
 * Any process can therefore resume an interrupted migration, without a lock or lease.
 */
import { delay } from "../../util/async.ts";
import { SCAN_PAGE_SIZE } from "../../kv/pagination.ts";
import type { Store, StoreKey, Transaction } from "../../kv/types.ts";
import { FIRST_FORMAT, type MigrationState, requireKnownFormat } from "../storage/format.ts";
import { keys } from "../storage/keys.ts";
import { format2Migration } from "./format_2.ts";
import { format3Migration } from "./format_3.ts";
import type { Migration } from "./migration.ts";

/** The migrations in execution order. The first starts from `FIRST_FORMAT`. */
export const MIGRATIONS: readonly Migration[] = [format2Migration, format3Migration];

/** A process takes over a migration after another process has made no progress for 1 to 2 times this delay. */
const TAKEOVER_DELAY_MS = 150;

type State = number | MigrationState;

/** Migrates `store` to the newest format. `onProgress` receives the number of migrated entries. */
export async function migrateStore(
  store: Store,
  onProgress?: (done: number) => void,
  migrations: readonly Migration[] = MIGRATIONS,
): Promise<void> {
  const newest = FIRST_FORMAT + migrations.length;
  let expected: State | undefined;
  while (true) {
    const state = await store.read((reader) => reader.get<State>(keys.format)) as State;
    if (state === newest) return;
    requireKnownFormat(state, newest);
    if (typeof state === "object") onProgress?.(state.done);
    if (expected === undefined || isSameState(state, expected)) {
      expected = await advanceMigration(store, state, migrations);
    } else {
      expected = state;
      await delay(TAKEOVER_DELAY_MS * (1 + Math.random()));
    }
  }
}

/** Runs the next step or page of steps. Returns the new state, or `state` if another process committed first. */
async function advanceMigration(store: Store, state: State, migrations: readonly Migration[]): Promise<State> {
  if (typeof state === "number") {
    const { begin } = migrations[state - FIRST_FORMAT];
    return await commitStep(store, state, { to: state + 1, pass: 0, done: 0 }, begin) ?? state;
  }
  const pass = migrations[state.to - 1 - FIRST_FORMAT].passes.at(state.pass);
  if (!pass) return await commitStep(store, state, state.to) ?? state;
  const page = await store.read((reader) => reader.list(pass.over, { after: state.after, limit: SCAN_PAGE_SIZE }));
  if (page.length === 0) {
    return await commitStep(store, state, { ...state, pass: state.pass + 1, after: undefined }) ?? state;
  }

  // Use one transaction for each entry, so that the writer can batch them within KV's limits. The writer preserves
  // their order.
  const states = [state, ...page.map(({ id }, i) => ({ ...state, after: id, done: state.done + i + 1 }))];
  const reached = await Promise.all(page.map(({ id }, i) =>
    commitStep(store, states[i], states[i + 1], async (tx) => {
      // Read the entry again, because migrating an earlier entry may have modified it.
      const value = await tx.get([...pass.over, id]);
      if (value !== undefined) await pass.change(tx, { id, value });
    }, [...pass.over, id])
  ));
  return reached.at(-1) ?? state;
}

/**
 * Runs `work` and sets the state to `to` if the stored state equals `from`. `prefetchKey` is a key that `work` reads.
 */
function commitStep(
  store: Store,
  from: State,
  to: State,
  work?: (tx: Transaction) => void | Promise<void>,
  prefetchKey: StoreKey = keys.format,
): Promise<State | undefined> {
  return store.transact(async (tx) => {
    const [state] = await Promise.all([tx.get<State>(keys.format), tx.get(prefetchKey)]);
    if (!isSameState(state, from)) return undefined;
    await work?.(tx);
    tx.set(keys.format, to);
    return to;
  });
}

function isSameState(a: State | undefined, b: State): boolean {
  if (typeof a !== "object" || typeof b !== "object") return a === b;
  return a.to === b.to && a.pass === b.pass && a.after === b.after;
}
