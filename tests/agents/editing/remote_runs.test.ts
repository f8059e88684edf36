import assert from "node:assert/strict";
import { connectRemoteChat, OWNER_TOKEN, startServer } from "../../support/chat.ts";
import { createToken } from "../../support/http.ts";
import { collectLines } from "../../support/lines.ts";

import { createSandbox } from "../../support/sandbox.ts";
import { withTimeout } from "../../support/timeouts.ts";
import { agentTest, encodeScript } from "../agents.ts";
import { setUpBuilder } from "./fixture.ts";

agentTest(
  "through a remote mailbox, a chat token gets none of the owner's paths or pending changes, and the owner applies them",
  async () => {
    await using sandbox = createSandbox();
    await using serverSandbox = createSandbox();
    const options = ["--allow-token", "bob", "--no-apply"];
    const server = await startServer(serverSandbox);
    const [remote, env] = [["--remote", server.url], { MCPMESSAGE_TOKEN: OWNER_TOKEN }];
    const { read } = await setUpBuilder(sandbox, options);
    const supervisor = sandbox.spawn(["agent", "serve", ...remote], { env });
    await withTimeout(collectLines(supervisor.stderr).find(/Offering /), "the offer");
    const lead = await connectRemoteChat(sandbox, server, { name: "lead" });
    const bob = await connectRemoteChat(sandbox, server, { name: "bob", token: await createToken(server, "bob") });
    const request = (chat, write, fields) =>
      chat.send({ to: "builder", request: true, wait: 50, text: encodeScript({ turns: [{ write }] }), ...fields });

    const { id: threadId, reply: first } = await request(bob, {}, {
      text: encodeScript({ turns: [{ saysDirectory: true }] }),
    });
    assert.match(first.text, /I work in \.$/m);
    assert.ok(!first.text.includes(sandbox.home), first.text);

    const owned = await request(lead, { "private.txt": "private\n" }, { reply_to: threadId });
    const { reply } = await request(bob, { "b.txt": "b\n" }, { reply_to: first.id });
    assert.match(reply.text, /--no-apply: b\.txt \(\+1 -0\)/);

    const { code, stderr } = await sandbox.run(["apply", String(owned.id), ...remote], { env });
    assert.equal(code, 0, stderr);
    assert.equal(read("private.txt"), "private\n");
    assert.equal((await lead.inbox({ for: [owned.id] })).requests[0].state, "done");
  },
);
