/**
 * One-time codes and the logins that they are redeemed for. Only hashes are stored; any server instance can verify
 * them.
 */
import type { StoreKey } from "../kv/types.ts";
import { LOGIN_LINK_TTL_MINUTES, LOGIN_TTL_DAYS } from "../limits.ts";
import { generateTokenSecret } from "../mail/services/tokens/authentication.ts";
import { keys } from "../mail/storage/keys.ts";
import type { Mailbox } from "../mail/storage/mailbox.ts";
import { hashSha256 } from "../util/hash.ts";

/** The maximum number of expired entries that `createCode` deletes. It is well below the limit of one commit. */
const CLEANUP_BATCH_SIZE = 200;

/**
 * A login needs both values. A browser sends a host's cookies to all of its ports, so another loopback server could
 * collect a cookie. `cookie` is therefore scoped to the unguessable `path`, and `path` alone grants no access.
 */
export interface LoginCredentials {
  readonly path: string;
  readonly cookie: string;
}

/** The stored record of a code or a login. */
interface StoredCredential {
  readonly ends: number;
  /** The hash of the id of the browser that logged in. */
  readonly browser?: string;
}

/** Identifies the owner token with which a server last started. */
interface StoredTokenHash {
  readonly salt: string;
  readonly hash: string;
}

export class LoginStore {
  readonly #mailbox: Mailbox;
  readonly #realm: string;

  /** Codes and logins are valid only in the `realm` that created them, so changing `realm` invalidates them all. */
  constructor(mailbox: Mailbox, realm: string) {
    this.#mailbox = mailbox;
    this.#realm = realm;
  }

  /**
   * Opens the store of a server whose realm is `ownerToken`. If the previous server started with another token, revokes
   * all logins, so that restoring that token does not restore its logins.
   */
  static async openForOwnerToken(mailbox: Mailbox, ownerToken: string): Promise<LoginStore> {
    const logins = new LoginStore(mailbox, ownerToken);
    const previous = await mailbox.store.read((reader) => reader.get<StoredTokenHash>(keys.dashboardOwnerToken));
    const salt = previous?.salt ?? crypto.randomUUID();
    const current: StoredTokenHash = { salt, hash: hashSha256(`${salt}:${ownerToken}`) };
    if (previous?.hash === current.hash) return logins;
    // Revoke before storing the hash, so that the next start repeats an interrupted revocation.
    if (previous) await logins.revokeAllLogins();
    await mailbox.store.transact((tx) => tx.set(keys.dashboardOwnerToken, current));
    return logins;
  }

  async createCode(): Promise<string> {
    const { store, now } = this.#mailbox;
    const code = generateTokenSecret();
    await store.transact(async (tx) => {
      const expired = (await tx.list<StoredCredential>(keys.dashboardCredentials)).filter(({ value }) =>
        !this.#isUnexpired(value)
      );
      for (const { id } of expired.slice(0, CLEANUP_BATCH_SIZE)) tx.delete([...keys.dashboardCredentials, id]);
      tx.set(this.#getKey(code), { ends: now() + LOGIN_LINK_TTL_MINUTES * 60_000 } satisfies StoredCredential);
    });
    return code;
  }

  /** Redeems `code` for a login. Of concurrent attempts, exactly one succeeds. */
  async redeemCode(code: string, browser: string): Promise<LoginCredentials | undefined> {
    const { store, now } = this.#mailbox;
    const key = this.#getKey(code);
    // Validate with a read first, so that an invalid code does not acquire the write lock.
    if (!await this.#isValid(key)) return undefined;
    const login = { path: crypto.randomUUID().replaceAll("-", ""), cookie: generateTokenSecret() };
    return store.transact(async (tx) => {
      if (await tx.get(key) === undefined) return undefined;
      tx.delete(key);
      const credential: StoredCredential = {
        ends: now() + LOGIN_TTL_DAYS * 24 * 60 * 60_000,
        browser: hashSha256(browser),
      };
      tx.set(this.#getKey(login.path, login.cookie), credential);
      return login;
    });
  }

  hasLogin({ path, cookie }: LoginCredentials): Promise<boolean> {
    return this.#isValid(this.#getKey(path, cookie));
  }

  /** Revokes a login and all other logins of its browser, which remain reachable through history or open tabs. */
  async revokeLogin({ path, cookie }: LoginCredentials): Promise<void> {
    const current = await this.#mailbox.store.read((reader) =>
      reader.get<StoredCredential>(this.#getKey(path, cookie))
    );
    if (current) await this.#deleteCredentials(({ browser }) => browser === current.browser);
  }

  /** Revokes all logins and unredeemed codes of the mailbox, in every realm. */
  revokeAllLogins(): Promise<void> {
    return this.#deleteCredentials(() => true);
  }

  async #deleteCredentials(predicate: (credential: StoredCredential) => boolean): Promise<void> {
    const { store } = this.#mailbox;
    const credentials = (await store.read((reader) => reader.list<StoredCredential>(keys.dashboardCredentials))).filter(
      (
        { value },
      ) => predicate(value),
    );
    await Promise.all(
      credentials.map(({ id }) => store.transact((tx) => tx.delete([...keys.dashboardCredentials, id]))),
    );
  }

  async #isValid(key: StoreKey): Promise<boolean> {
    return this.#isUnexpired(await this.#mailbox.store.read((reader) => reader.get<StoredCredential>(key)));
  }

  #isUnexpired(credential: StoredCredential | undefined): boolean {
    return (credential?.ends ?? 0) > this.#mailbox.now();
  }

  #getKey(...secrets: string[]): StoreKey {
    return [...keys.dashboardCredentials, hashSha256(JSON.stringify([this.#realm, ...secrets]))];
  }
}

/** Derives the CSRF token that each mutating request must send. Only pages served to this login contain it. */
export function computeCsrfToken({ cookie }: LoginCredentials): string {
  return hashSha256(`csrf:${cookie}`);
}
