// Clients that start the server outside the project.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { runHook } from "../clients/fakes.ts";
import { assertErrorCode, connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";

function createDirectoryWithReport(sandbox, name) {
  const directory = join(sandbox.home, name);
  Deno.mkdirSync(join(directory, "src"), { recursive: true });
  Deno.writeTextFileSync(join(directory, "report.txt"), `report of ${name}`);
  return directory;
}

const getWorkingDirectory = async (chat) => (await chat.listChats()).chats.find(({ name }) => name === chat.name).cwd;
const sendReport = (chat) => chat.send({ chat: chat.name, to: "human", text: "See this.", files: ["report.txt"] });

Deno.test("the working directory is the client's first root, as a URL or a path, and follows root changes", async () => {
  await using sandbox = createSandbox();
  const [shop, blog] = ["my shop", "blog"].map((name) => createDirectoryWithReport(sandbox, name));
  let roots = ["file://elsewhere/src", pathToFileURL(shop).href, pathToFileURL(blog).href];
  const chat = await connectStdioChat(sandbox, { name: "api", cwd: sandbox.home, roots: () => roots });
  assert.equal(await getWorkingDirectory(chat), shop);
  assert.match(JSON.stringify(await chat.read({ id: (await sendReport(chat)).id })), /report of my shop/);

  roots = [blog];
  await chat.client.sendRootsListChanged();
  assert.match(JSON.stringify(await chat.read({ id: (await sendReport(chat)).id })), /report of blog/);
});

Deno.test("a server keeps its working directory if that is inside a root or the client lists no roots", async () => {
  await using sandbox = createSandbox();
  const [shop, blog] = ["shop", "blog"].map((name) => createDirectoryWithReport(sandbox, name));
  const answers = [() => [blog, shop], () => [], () => assert.fail("No roots."), () => new Promise(() => {})];
  await Promise.all(answers.map(async (roots, index) => {
    const cwd = join(shop, "src");
    assert.equal(await getWorkingDirectory(await connectStdioChat(sandbox, { name: `chat${index}`, cwd, roots })), cwd);
  }));
});

Deno.test("--folder sets the working directory, unless it is an unexpanded client variable", async () => {
  await using sandbox = createSandbox();
  const shop = createDirectoryWithReport(sandbox, "shop");
  const start = (name, directory) =>
    connectStdioChat(sandbox, { name, cwd: sandbox.home, args: [`--folder=${directory}`] });
  const [named, ...unfilled] = await Promise.all([
    start("a", "~/shop"),
    start("b", "${workspaceFolder}"),
    start("c", ""),
  ]);
  assert.equal(await getWorkingDirectory(named), shop);
  await sendReport(named);
  for (const chat of unfilled) assert.equal((await assertErrorCode(sendReport(chat))).code, "forbidden_path");
  for (const wrong of ["~/shpo", "~/shop/report.txt"]) {
    assert.match((await sandbox.run(["--folder", wrong])).stderr, /There is no directory ~\/sh/);
  }
});

Deno.test("Kiro's IDE uses the working directory reported by the hook before its registration", async () => {
  await using sandbox = createSandbox();
  const [shop, blog] = ["shop", "blog"].map((name) => createDirectoryWithReport(sandbox, name));
  for (const [name, cwd] of [["api", shop], ["web", blog]]) {
    const call = { tool_name: "mcp_mcpmessage_mcpmessage_register_chat", tool_input: { name } };
    await runHook(sandbox, ["--client", "kiro"], { hook_event_name: "PreToolUse", session_id: name, cwd, ...call });
  }
  const start = (name) => connectStdioChat(sandbox, { name, clientName: "kiro", cwd: sandbox.root });
  const chats = await Promise.all(["api", "web", "other"].map(start));
  assert.deepEqual(await Promise.all(chats.map(getWorkingDirectory)), [shop, blog, sandbox.root]);
  await sendReport(chats[0]);
});
