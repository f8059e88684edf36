import assert from "node:assert/strict";
import { join } from "node:path";
import { checkNotifier } from "../../../lib/cli/doctor/notifier_check.ts";
import { recordNotifications, setNotifyCommand } from "../../support/notifications.ts";
import { createSandbox } from "../../support/sandbox.ts";
import { testOnPosix } from "../../support/platform.ts";

testOnPosix("doctor reports why notifications would not be shown", async () => {
  await using sandbox = createSandbox();
  const check = async (env = {}) => Object.values(await checkNotifier({ ...sandbox.env, ...env }, false)).join(" ");
  assert.match(await check(), /^ok They are off/);
  await sandbox.run(["setup", "cursor"]);
  assert.match(await check(), /^ok They are on/);
  assert.match(await check({ PATH: sandbox.project }), /^warning .* is not on the PATH/);
  Deno.writeTextFileSync(join(sandbox.home, ".mcpmessage/notify.json"), "{");
  assert.match(await check(), /^warning .*notify\.json cannot be read/);
});

testOnPosix("doctor runs the notifier only on request, and reports its failure", async () => {
  await using sandbox = createSandbox();
  const kept = await recordNotifications(sandbox);
  assert.match((await sandbox.run(["doctor"])).stdout, /ok +Notifications: They are on, through your command/);
  assert.deepEqual(kept(), []);
  assert.match((await sandbox.run(["doctor", "--notify"])).stdout, /ok +Notifications: A test went through/);
  assert.deepEqual(kept().map(({ from }) => from), ["doctor"]);
  await setNotifyCommand(sandbox, "no-such-program");
  assert.match((await sandbox.run(["doctor", "--notify"])).stdout, /warning Notifications: A test failed/);
});
