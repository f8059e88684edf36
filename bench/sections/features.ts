// Delegated work through every interface, on a small and a large project. The client is a shell script.
import assert from "node:assert/strict";
import { closeBrowser, navigateToPage, openDashboard, waitForElement } from "../../tests/browser/browser.ts";
import { connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../../tests/support/chat.ts";
import { createToken } from "../../tests/support/http.ts";
import { approveWithChatToken, connectOAuthClient } from "../../tests/support/oauth.ts";
import { findProgramPath } from "../../tests/support/platform.ts";
import { createProject, PROJECT_SIZES } from "../feature_project.ts";
import { createBenchmarkSandbox } from "../launch.ts";
import { measureMedians } from "../measure.ts";
import { reportRow } from "../metrics.ts";

export async function run(report, bench) {
  const sizes = bench.quick ? PROJECT_SIZES.slice(0, 1) : PROJECT_SIZES;
  const results = [];
  try {
    for (const size of sizes) results.push(await measureFeatures(bench, size));
  } finally {
    await closeBrowser();
  }
  for (const name of Object.keys(results[0]).sort()) reportRow(report, { name, unit: "ms" }, sizes, results, name);
}

async function measureFeatures(bench, size) {
  await using sandbox = createBenchmarkSandbox(bench);
  const project = await createProject(sandbox, size);
  const server = await startServer(sandbox);
  const remote = { args: ["--remote", server.url], env: { MCPMESSAGE_TOKEN: server.token } };
  const commands = {
    "CLI": (args, env) => sandbox.run(args.map(String), { env }),
    "CLI --remote": (args, env) =>
      sandbox.run([...args.map(String), ...remote.args], { env: { ...env, ...remote.env } }),
  };
  const asCodex = { clientName: "codex-mcp-client" };
  const chats = {
    "stdio": await connectStdioChat(sandbox, { name: "local", ...asCodex }),
    "--remote": await connectRemoteChat(sandbox, server, { name: "remote", ...asCodex }),
    "HTTP": await connectHttpChat(sandbox, server, { name: "http", register: { project: "project" } }),
  };
  const page = findProgramPath("chromium") && (await openDashboard(sandbox)).page;

  return await measureMedians(bench.quick ? 1 : 3, async (timed) => {
    for (const [name, chat] of Object.entries(chats)) {
      await timeToolCalls(chat, project, name === "HTTP", (feature, call) => timed(`${feature}: ${name}`, call));
    }
    for (const [name, runCommand] of Object.entries(commands)) {
      await timeCommands(sandbox, runCommand, project, (feature, call) => timed(`${feature}: ${name}`, call));
    }
    if (page) await timePages(page, chats.stdio, (feature, call) => timed(`${feature}: browser`, call));
    await timed("Record a transcript: hook", () => project.recordConversation(crypto.randomUUID()));
    const chatToken = await createToken(server, `oauth-${crypto.randomUUID().slice(0, 8)}`);
    await timed(
      "OAuth sign-in: HTTP",
      () => connectOAuthClient(sandbox, server, (url) => approveWithChatToken(url, chatToken)),
    );
  });
}

/** An HTTP chat shares no file with its server, so it attaches neither a diff nor a conversation. */
async function timeToolCalls(chat, project, isHttp, timed) {
  const review = { to: "critic", text: "Review it.", request: true, wait: 50, diff: !isHttp };
  assert.equal((await timed("Review", () => chat.send(review))).reply.status, "done");
  const { reply } = await timed("Checked edit", () => requestEdit(chat));
  assert.equal(reply.changes.check, "passed");
  if (isHttp) return;
  const draft = { to: "human", text: "See my conversation.", context: 10 };
  const options = { meta: { threadId: project.conversationId } };
  assert.equal((await timed("Attach a conversation", () => chat.send(draft, options))).files.length, 1);
}

async function timeCommands(sandbox, runCommand, project, timed) {
  const ask = async (...args) =>
    JSON.parse(await runCommand(["send", ...args, "--as", "script", "--request", "--wait", 50, "--json"]));
  assert.equal((await timed("Review", () => ask("critic", "Review it.", "--diff"))).reply.status, "done");
  const { id } = await timed("Checked edit", () => ask("builder", "Edit it."));
  assert.match(await timed("Revert", () => runCommand(["revert", id])), /Reverted/);
  assert.match(await timed("Apply", () => runCommand(["apply", id])), /Applied/);
  const attach = ["send", "human", "See my conversation.", "--as", "script", "--context", 10];
  await timed("Attach a conversation", () => runCommand(attach, { CODEX_THREAD_ID: project.conversationId }));
  assert.match(await timed("Overview", () => runCommand(["status"])), /Needs you/);
  assert.match(await timed("Run totals", () => runCommand(["status", "--since", "1d"])), /builder/);

  const [name, threadId] = [`old-${id}`, crypto.randomUUID()];
  await project.recordConversation(threadId);
  const stopped = await connectStdioChat(sandbox, { clientName: "codex-mcp-client" });
  await stopped.register({ name }, { meta: { threadId } });
  assert.match(await timed("Handoff", () => runCommand(["handoff", name, "local"])), /conversation\.md/);
  await stopped.close();
}

async function timePages(page, chat, timed) {
  const { reply: { id } } = await requestEdit(chat);
  async function openPage(address, selector) {
    await navigateToPage(page, address);
    await waitForElement(page, selector);
  }
  async function clickButton(name, expectedState) {
    await page.locator(".change-panel").getByRole("button", { name }).click();
    await waitForElement(page, ".change-panel .state", expectedState);
  }
  await timed("Overview", () => openPage("./", "#needs_you"));
  await timed("Run totals", () => openPage("./runs", "article.totals"));
  await timed("View a diff", () => openPage(`./message?id=${id}&file=changes.diff`, "#data .viewer"));
  await timed("Revert", () => clickButton("Revert", /discarded|reverted/));
  await timed("Apply", () => clickButton("Apply", "applied"));
}

const requestEdit = (chat) => chat.send({ to: "builder", text: "Edit it.", request: true, wait: 50 });
