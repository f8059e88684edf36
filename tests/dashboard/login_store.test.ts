import assert from "node:assert/strict";
import { LoginStore } from "../../lib/dashboard/login_store.ts";
import { openLocalMailbox } from "../mail/local_mailbox.ts";

Deno.test("logins and codes survive a restart with the same owner token, and not a change that is reverted", async () => {
  await using local = await openLocalMailbox();
  const startServer = (token) => LoginStore.openForOwnerToken(local.mailbox, token);
  const first = await startServer("first");
  const [login, code] = [await first.redeemCode(await first.createCode(), "browser"), await first.createCode()];
  assert.equal(await (await startServer("first")).hasLogin(login), true);
  await startServer("second");
  const restored = await startServer("first");
  assert.deepEqual([await restored.hasLogin(login), await restored.redeemCode(code, "browser")], [false, undefined]);
});
