import assert from "node:assert/strict";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import { IS_FIREFOX, navigateToPage, openDashboard, waitForElement } from "./browser.ts";

const REPORT = `# Findings
1. **Two** tests fail, see [the run](https://ci.test/run/7) or http://ci.test/log
2. Not [this](javascript:alert(1)), [this](./logout) or <button class="button primary">Send</button>

![chart](https://tracker.test/pixel.png)

| Test | ms |
|---|--:|
| refund | 40 |

\`\`\`diff
-old ${"wide ".repeat(100)}
+new
\`\`\``;

Deno.test("Markdown is rendered without external resources or form controls, and its source can be shown", async () => {
  await using sandbox = createSandbox();
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: REPORT });
  const { page } = await openDashboard(sandbox, "thread?id=1", { viewport: { width: 400, height: 800 } });
  const listTexts = (selector) => page.locator(`.markdown ${selector}`).allTextContents();
  assert.deepEqual(await listTexts(":is(h1, li strong, td, .added)"), ["Findings", "Two", "refund", "40", "+new\n"]);
  assert.deepEqual(await listTexts(":is(img, button, .button)"), []);
  assert.match((await listTexts("li"))[1], /\[this\]\(\.\/logout\) or <button/);
  assert.deepEqual(
    await page.locator(".markdown a").evaluateAll((links) =>
      links.map(({ href, dataset }) => `${href} ${dataset.host ?? ""}`)
    ),
    ["https://ci.test/run/7 ci.test", "http://ci.test/log ", "https://tracker.test/pixel.png tracker.test"],
  );
  assert.ok(await page.locator(".markdown pre").evaluate((pre) => pre.scrollWidth > 2 * pre.clientWidth));
  assert.match(
    await page.locator(".markdown pre code").evaluate((code) => getComputedStyle(code).fontFamily),
    /monospace/,
  );
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 400));
  await page.getByRole("link", { name: "Source" }).click();
  assert.equal(await page.locator("pre.text").textContent(), REPORT);
  assert.deepEqual(page.problems, []);
});

/** For each occurrence of the text on the page, whether its first character is drawn left of its last. */
const listLeftToRightFlags = (page, text) =>
  page.evaluate((text) => {
    const found = [];
    const walker = document.createTreeWalker(document.querySelector(".message").closest("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      const at = node.data.indexOf(text);
      if (at < 0 || !node.parentElement.closest(".text, .data")) continue;
      const [first, last] = [at, at + text.length - 1].map((index) => {
        const range = new Range();
        range.setStart(node, index);
        range.setEnd(node, index + 1);
        return [...range.getClientRects()].at(-1).left;
      });
      found.push(first < last);
    }
    return found;
  }, text);

Deno.test("each line has its own direction, and code runs left to right", async () => {
  await using sandbox = createSandbox();
  const [hebrew, command] = ["שלום עולם!", "./deploy.sh --env prod"];
  const both = `${hebrew}\n${command}`;
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: both, data: { note: both, rows: [{ note: both }] } });
  await ana.send({ to: "human", text: `**${hebrew}**\n${command}\n\n- ${hebrew} \`${command}\`` });
  await ana.send({ to: "human", text: `\`\`\`\n# אב\n${command}\n\`\`\`` });
  const { page } = await openDashboard(sandbox);
  for (const [address, commands] of [["timeline", 6], ["message?id=1&path=0", 2], ["search?q=אב", 1]]) {
    await navigateToPage(page, address);
    assert.deepEqual(await listLeftToRightFlags(page, command), Array(commands).fill(true), address);
    assert.ok(!(await listLeftToRightFlags(page, hebrew)).includes(true), address);
  }
});

Deno.test("rows keyed by long paths are distinguishable, and a query result can be downloaded", async () => {
  await using sandbox = createSandbox();
  const createPaths = (length) =>
    ["a", "b"].map((letter) => `${"deep/".repeat(length)}${letter}/${"er/".repeat(length)}index.ts`);
  const data = Object.fromEntries([...createPaths(17), ...createPaths(100)].map((path, lines) => [path, { lines }]));
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: "coverage", data });
  const { page } = await openDashboard(sandbox);
  for (const address of ["timeline", "message?id=1"]) {
    await navigateToPage(page, address);
    const labels = await page.locator("th[scope=row]").allTextContents();
    assert.deepEqual([labels.slice(0, 2), new Set(labels).size], [createPaths(17), 4]);
  }
  await page.getByLabel("Query the data").fill("values() | map(.lines)");
  await page.keyboard.press("Enter");
  const downloadJson = (name) =>
    page.getByRole("link", { name }).evaluate(async ({ href }) => (await fetch(href)).json());
  assert.deepEqual(await downloadJson("Download the result"), [0, 1, 2, 3]);
  assert.deepEqual(await downloadJson("Download all"), data);
});

Deno.test("a search result shows each search term, regardless of its position or spelling", async () => {
  await using sandbox = createSandbox();
  const filler = "Some filler in a line of its own.\n".repeat(2_000);
  const text = `${filler}C’est l’été, in two\nwords.\n${filler}部署完成，测试失败\n${filler}`;
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text });
  const { page } = await openDashboard(sandbox);
  for (
    const [search, marks] of [
      ['"two words"', ["two\nwords"]],
      ["l'été 失败", ["l’été", "失败"]],
      ["失败，部署", ["部署", "失败"]],
    ]
  ) {
    await navigateToPage(page, `search?${new URLSearchParams({ q: search })}`);
    assert.deepEqual(await page.locator("mark").allTextContents(), marks);
    assert.ok((await page.locator(".text").textContent()).length < 200);
  }
});

Deno.test("chats are filtered by group prefix, by @name and by several terms", async () => {
  await using sandbox = createSandbox();
  await connectStdioChat(sandbox, {
    name: "ana",
    register: { description: "Payments and their API", groups: ["builders"] },
  });
  await connectStdioChat(sandbox, { name: "bob", register: { description: "Builds the API docs for ana" } });
  const { page } = await openDashboard(sandbox);
  for (
    const [filter, names] of Object.entries({
      "#build": ["ana"],
      "@ana": ["ana"],
      "api payments": ["ana"],
      "@bob api": ["bob"],
      "build": ["ana", "bob"],
      "#docs": [],
    })
  ) {
    await navigateToPage(page, `chats?${new URLSearchParams({ filter })}`);
    assert.deepEqual((await page.locator(".profile h2").allTextContents()).sort(), names, filter);
  }
});

Deno.test("tapping a text opens its thread, and selecting it does not", async () => {
  await using sandbox = createSandbox();
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: "tap me" });
  const { page } = await openDashboard(sandbox, "timeline", { hasTouch: !IS_FIREFOX });
  const { x, y } = await page.locator(".text").boundingBox();
  await page.mouse.move(x + 1, y + 8);
  await page.mouse.down();
  await page.mouse.move(x + 60, y + 8, { steps: 3 });
  await page.mouse.up();
  // Longer than the double-click interval.
  await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 400)));
  assert.match(page.url(), /timeline$/);
  await page.evaluate(() => getSelection().empty());
  await page.locator(".text")[IS_FIREFOX ? "click" : "tap"]();
  await page.waitForURL(/thread\?id=1/);
});

Deno.test("an emptied later page shows only its empty state, and a URL needs no trailing slash", async () => {
  await using sandbox = createSandbox();
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: "open still", request: true });
  const { page } = await openDashboard(sandbox, "requests?before=1");
  await waitForElement(page, ".empty", "Nothing older");
  await page.getByRole("link", { name: "Newest" }).click();
  await waitForElement(page, ".item", "open still");
  await navigateToPage(page, "chats?from=48");
  await waitForElement(page, ".empty", "No more chats");
  await page.goto(new URL("./", page.url()).href.slice(0, -1));
  await waitForElement(page, ".item", "open still");
});
