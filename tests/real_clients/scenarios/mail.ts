import assert from "node:assert/strict";
import { findLatestTranscript } from "../../../lib/clients/hooks/transcript_records.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { CLIENT_DRIVERS, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const [id] = Deno.args;
  const { model, once, resume } = CLIENT_DRIVERS[id](sandbox);
  await runSetup(sandbox, id);
  const peer = await connectStdioChat(sandbox, { name: "peer" });

  const stateDirectory = `${sandbox.home}/.mcpmessage`;
  const listRecordedConversations = () =>
    [...Deno.readDirSync(`${stateDirectory}/transcripts`)].flatMap(({ name }) =>
      decodeURIComponent(name).match(/^conversation (.*)\.json$/)?.[1] ?? []
    );

  const first = once("Say hello to the peer.");
  assert.doesNotMatch(await model.hear(), /\[mcpmessage\]/);
  const sendResult = await model.call("send", { to: "peer", text: "hello from the client" });
  assert.match(sendResult, new RegExp(`Your name is now ${id.split("-")[0]}-project\\.`));
  await model.call("register_chat", { name: "backend" });
  const [hello] = (await peer.inbox()).messages;
  assert.deepEqual([hello.from, hello.text], ["backend", "hello from the client"]);

  await peer.send({ to: "backend", text: "mail during the turn" });
  await model.endTurn();
  assert.match(await model.hear(), /Chat "backend" has 1 unread message \(newest: #2\)/);
  assert.match(await model.call("inbox"), /mail during the turn/);
  await model.endTurn();
  await first;

  await peer.send({ to: "backend", text: "mail while it was closed" });
  const second = resume("Carry on.");
  const told = await model.hear();
  // Copilot adds nothing from a start hook to the turn that resumes a conversation.
  if (id !== "copilot") assert.match(told, /already registered for mail as "backend"/);
  assert.match(told, /\[mcpmessage\] Chat "backend" has 1 unread message \(newest: #3\)/);
  assert.doesNotMatch(told, /mail while it was closed/);
  assert.match(await model.call("inbox"), /mail while it was closed/);
  // Before the resumed turn ends, the record already names the file that has the earlier turns.
  const { path } = findLatestTranscript(stateDirectory, listRecordedConversations());
  assert.match(Deno.readTextFileSync(path), /Say hello to the peer\./);
  await model.call("send", { reply_to: 3, text: "still me", context: 5 });
  await model.endTurn();
  await second;
  const { messages } = await peer.inbox();
  assert.deepEqual(messages.map(({ from, text }) => [from, text]), [["backend", "still me"]]);
  const conversationTexts = [...messages[0].data.matchAll(/```\n([^]*?)\n```/g)].map(([, text]) => text);
  assert.deepEqual(conversationTexts, ["Say hello to the peer.", "Finished.", "Finished.", "Carry on."]);
  const transcript = findLatestTranscript(stateDirectory, listRecordedConversations());
  assert.equal(transcript.client, id);
  assert.match(Deno.readTextFileSync(transcript.path), /Carry on\./);
});
