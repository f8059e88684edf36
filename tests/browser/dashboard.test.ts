import assert from "node:assert/strict";
import { connectHttpChat, connectStdioChat, startServer } from "../support/chat.ts";
import { createLoginLink } from "../support/dashboard.ts";
import { getMessageTexts } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  clickSendButton,
  IS_FIREFOX,
  locateDraftInput,
  logOut,
  navigateToPage,
  openDashboard,
  openPage,
  waitForElement,
  waitForLiveConnection,
} from "./browser.ts";

Deno.test("chats and mail from other processes appear without a reload and preserve the page state", async () => {
  await using sandbox = createSandbox();
  const { page } = await openDashboard(sandbox, "timeline");
  await waitForElement(page, ".empty", "mcpmessage setup");
  await locateDraftInput(page).fill("half a thought");

  const [ana, bob] = [
    await connectStdioChat(sandbox, { name: "ana" }),
    await connectStdioChat(sandbox, { name: "bob" }),
  ];
  await ana.send({ to: "bob", text: "first", data: { outer: { inner: { deep: "down" } } } });
  await waitForElement(page, "#roster-bob .count", "1");
  await page.locator("#m1 summary", { hasText: "inner" }).click();
  await locateDraftInput(page).focus();
  await bob.inbox();
  await bob.send({ to: "human", text: "second" });

  await waitForElement(page, "#m2.new", "second");
  assert.deepEqual(await page.locator(".message .text").allTextContents(), ["second", "first"]);
  assert.equal(await page.locator("#m1 .seen").count(), 1);
  assert.equal(await page.locator("#roster-bob .count, .empty").count(), 0);
  assert.match(await page.title(), /^\(1\) Timeline/);
  assert.ok(await page.getByText("down", { exact: true }).isVisible());
  await page.keyboard.type("!");
  assert.equal(await locateDraftInput(page).inputValue(), "half a thought!");

  await page.getByRole("link", { name: "For you" }).click();
  await page.getByRole("button", { name: "Mark 1 as read" }).click();
  await waitForElement(page, "#m2:not(.new)", "second");
  assert.deepEqual(page.problems, []);
});

Deno.test("a reply reaches the chat that waits for it, and its status closes the request", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const { page } = await openDashboard(sandbox, "timeline");
  const asking = ana.send({ to: "human", text: "May I deploy?", request: true, wait: 40 });
  await page.getByRole("link", { name: "Requests" }).click();
  await page.locator("#m1[data-stage=needs_you] .open").click();
  await waitForElement(page, "#m1 .progress", /waiting on\s*you/);
  await locateDraftInput(page).fill("Yes.\nGo ahead ✓");
  await page.getByLabel("Status").selectOption("done");
  await clickSendButton(page);

  const { reply } = await asking;
  assert.deepEqual([reply.from, reply.text, reply.status, reply.reply_to], ["human", "Yes.\nGo ahead ✓", "done", 1]);
  await waitForElement(page, "#m1 .progress", "done");
  assert.equal(await locateDraftInput(page).inputValue(), "");
  await page.getByRole("link", { name: "Requests" }).click();
  await waitForElement(page, ".empty", "Nobody owes anything");
});

Deno.test("a group's job shows its worker and the worker's disconnection, and can be reopened", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = await Promise.all(
    ["ana", "bob"].map((name) => connectStdioChat(sandbox, { name, register: { groups: ["dev"] } })),
  );
  const { page } = await openDashboard(sandbox, "timeline");
  await locateDraftInput(page).fill("Fix the build");
  await page.getByPlaceholder("name, #group").fill("#dev");
  await page.getByRole("checkbox", { name: "Request" }).check();
  await clickSendButton(page);
  await waitForElement(page, "#toast", "Sent #1 to #dev");
  await ana.send({ reply_to: 1, status: "working", text: "mine" });
  await ana.close();
  await waitForElement(page, "#m1 .progress", /claimed by\s*ana\s*not running/);

  await page.locator("#m1 .open").click();
  await page.getByLabel("Status").selectOption("open");
  await clickSendButton(page);
  await waitForElement(page, "#m1 .progress", /queued\s*for\s*#dev/);
  assert.deepEqual(getMessageTexts(await bob.inbox({ claim: true })), ["Fix the build"]);
});

Deno.test("a draft survives navigation, a rejected send and a stopped server", async () => {
  await using sandbox = createSandbox();
  await connectStdioChat(sandbox, { name: "backend" });
  const { page, ui } = await openDashboard(sandbox, "timeline");
  await locateDraftInput(page).fill("a long letter");
  await navigateToPage(page, "chats");
  await navigateToPage(page, "timeline");
  await waitForLiveConnection(page);
  await page.getByPlaceholder("name, #group").fill("backnd");
  await clickSendButton(page);
  await waitForElement(page, ".problem", 'Did you mean "backend"?');
  ui.child.kill("SIGTERM");
  await waitForElement(page, "#connection", "Offline");
  await clickSendButton(page);
  await waitForElement(page, ".problem", "did not answer");
  assert.equal(await locateDraftInput(page).inputValue(), "a long letter");
});

Deno.test("markup in a body, a description, data or a search stays text, live and on every page", async () => {
  await using sandbox = createSandbox();
  const markup = `"'></title><script>alert(1)</script><img src=x onerror=alert(2)><b>&amp;`;
  const { page } = await openDashboard(sandbox, "timeline", { bypassCSP: true });
  const ana = await connectStdioChat(sandbox, { name: "ana", register: { description: markup } });
  await ana.send({
    to: "human",
    text: markup,
    request: true,
    data: { [markup]: markup, rows: [{ [markup]: markup }] },
  });
  await waitForElement(page, "#m1");

  const query = encodeURIComponent(markup);
  for (
    const address of ["", "inbox", "chat?name=ana", "thread?id=1", "message?id=1", `search?q=${query}`]
  ) {
    if (address) await navigateToPage(page, address);
    for (const selector of ["#roster small", ".text", ".key", ".leaf .string", "th[scope=col]", "td .string"]) {
      assert.equal(await page.locator(selector).first().textContent(), markup, `${address} ${selector}`);
    }
    assert.equal(await page.locator("body script, b:not(.counts b), img:not(.logo)").count(), 0, address);
  }
  for (
    const address of [
      "./",
      "requests",
      `requests?chat=${query}`,
      `./?project=${query}`,
      "chats",
      `chats?filter=${query}`,
      `message?id=1&query=${query}`,
      `frame?title=${query}`,
    ]
  ) {
    await navigateToPage(page, address);
    assert.equal(await page.locator("body script, b:not(.counts b), img:not(.logo)").count(), 0, address);
  }
  assert.deepEqual(page.problems, []);
});

Deno.test("data shows its numbers exactly, and can be paged and queried", async () => {
  await using sandbox = createSandbox();
  const rows = Array.from({ length: 600 }, (_, i) => `{"id":${9007199254740993n + BigInt(i)},"price":0.10}`);
  await (await connectStdioChat(sandbox, { name: "ana" })).send({
    to: "human",
    text: "orders",
    data: `{"rows":[${rows}]}`,
  });
  const { page } = await openDashboard(sandbox, "timeline");
  const readFirstRow = () => page.locator("tr").nth(1).locator("th, td").allTextContents();
  await page.getByRole("link", { name: "Open the data" }).click();
  await page.getByRole("link", { name: "590 more" }).click();
  await waitForElement(page, ".trail", "1 to 50 of 600 items");
  assert.deepEqual(await readFirstRow(), ["0", "9007199254740993", "0.10"]);
  await page.getByRole("link", { name: "Next" }).click();
  await waitForElement(page, ".trail", "51 to 100");
  assert.deepEqual(await readFirstRow(), ["50", "9007199254741043", "0.10"]);
  await page.getByLabel("Query the data").fill(".rows | limit(3) | map(.price) | sum()");
  await page.keyboard.press("Enter");
  await waitForElement(page, "#data pre", /^0\.30?$/);
});

Deno.test("search, opening a thread and replying work by keyboard alone", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: `${"filler\n".repeat(400)}Meet at the Café Zürich` });
  await ana.send({ to: "human", text: "something else" });
  const { page } = await openDashboard(sandbox, "timeline");
  await page.keyboard.type("/zurich CAFE\n");
  await page.waitForURL(/search/);
  assert.deepEqual(await page.locator("mark").allTextContents(), ["Café", "Zürich"]);
  await page.keyboard.type("j\n");
  await page.waitForURL(/thread\?id=1/);
  await page.keyboard.type("cjust ok");
  await page.keyboard.press("Control+Enter");
  assert.deepEqual(getMessageTexts(await ana.inbox({ wait: 20 })), ["just ok"]);
});

Deno.test("every page fits a phone viewport with the longest names and words, and supports dark mode", async () => {
  await using sandbox = createSandbox();
  const name = "W".repeat(64);
  const chat = await connectStdioChat(sandbox, { name, register: { description: "d".repeat(500), groups: [name] } });
  const data = [Object.fromEntries([..."abcdefg"].map((key) => [key.repeat(60), "v".repeat(300)]))];
  await chat.send({ to: ["human", name], text: "w".repeat(2000), request: true, data });
  const { page } = await openDashboard(sandbox, "timeline", {
    viewport: { width: 360, height: 700 },
    colorScheme: "dark",
  });
  for (
    const address of [
      "./",
      "timeline",
      "inbox",
      "requests",
      "chats",
      `chat?name=${name}`,
      "thread?id=1",
      "message?id=1",
    ]
  ) {
    await navigateToPage(page, address);
    const overflow = await page.locator(":root").evaluate((root) => root.scrollWidth - root.clientWidth);
    assert.equal(overflow, 0, address);
  }
  // Firefox cannot be told a colour scheme from outside.
  if (IS_FIREFOX) return;
  const readBackgroundRed = () =>
    page.evaluate(() => parseInt(getComputedStyle(document.documentElement).backgroundColor.slice(4)));
  assert.ok(await readBackgroundRed() < 50);
  await page.emulateMedia({ colorScheme: "light" });
  assert.ok(await readBackgroundRed() > 200);
});

Deno.test("a server's link logs in, the page catches up after a restart, and logging out ends it", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const link = await createLoginLink(sandbox, server.url);
  const page = await openPage(sandbox, link);
  await waitForLiveConnection(page);
  await server.kill("SIGTERM");
  await waitForElement(page, "#connection", "Offline");
  const ana = await connectHttpChat(sandbox, await startServer(sandbox, { port: server.port }), { name: "ana" });
  await ana.send({ to: "human", text: "while you were away" });
  await waitForElement(page, "#m1", "while you were away");

  const home = page.url();
  await logOut(page);
  assert.equal((await page.goto(home)).status(), 401);
  await page.goto(link);
  await waitForElement(page, ".problem", "has been used");
  assert.deepEqual(page.problems, []);
});

Deno.test("another server on the same host receives neither the login cookie nor its path", async () => {
  await using sandbox = createSandbox();
  const { page } = await openDashboard(sandbox, "timeline");
  const seen = [];
  await using other = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ headers }) => {
    seen.push([headers.get("cookie"), headers.get("referer")]);
    return new Response("another program", { headers: { connection: "close" } });
  });
  const url = `http://127.0.0.1:${other.addr.port}/ui/`;
  await page.evaluate((url) => location.assign(url), url);
  await page.waitForURL(url);
  await page.context().close();
  assert.deepEqual(seen[0], [null, null]);
});
