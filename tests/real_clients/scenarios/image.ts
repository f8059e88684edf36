import assert from "node:assert/strict";
import { join } from "node:path";
import { detectImage } from "../../../lib/data/files/image.ts";
import { MAX_IMAGE_BYTES } from "../../../lib/limits.ts";
import { connectStdioChat } from "../../support/chat.ts";
import { createPng } from "../../support/images.ts";
import { CLIENT_DRIVERS, createOpencodeDriver, runSetup } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

/** The labels of the images among a request's strings. One that is pasted into a text does not count. */
function listImageLabels(told) {
  const found = told.matchAll(/^(?:data:image\/\w+;base64,)?([A-Za-z0-9+/]{100,}=*)$/gm);
  return Array.from(found, ([, base64]) => detectImage(Uint8Array.fromBase64(base64))?.label).filter(Boolean);
}

await executeScenario(async (sandbox) => {
  const [id] = Deno.args;
  const { model, once } = { ...CLIENT_DRIVERS, opencode: createOpencodeDriver }[id](sandbox);
  await runSetup(sandbox, id);
  const peer = await connectStdioChat(sandbox, { name: "peer" });
  // Noise cannot be compressed, so this is close to the largest image that is shown.
  const side = Math.floor(Math.sqrt(MAX_IMAGE_BYTES)) - 10;
  const images = { "small.png": createPng(320, 200), "large.png": createPng(side, side, () => Math.random() * 256) };
  for (const [name, bytes] of Object.entries(images)) Deno.writeFileSync(join(sandbox.project, name), bytes);

  const turn = once("Look at the screenshots.");
  await model.call("register_chat", { name: "backend" });
  await peer.send({ to: "backend", text: "The page is broken.", files: Object.keys(images) });
  assert.match(await model.call("inbox", { chat: "backend" }), /PNG image, 320x200/);
  const read = (file) => model.call("read", { id: 1, file, chat: "backend" });
  if (id === "copilot") {
    const [, path] = (await read("small.png")).match(/saved at "(.*)"/);
    assert.deepEqual(Deno.readFileSync(path), images["small.png"]);
  } else {
    assert.deepEqual(listImageLabels(await read("small.png")), ["PNG image, 320x200"]);
    // A client may scale it down.
    assert.equal(listImageLabels(await read("large.png")).length, 1);
  }
  await model.endTurn();
  await turn;
});
