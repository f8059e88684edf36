// Usage: deno run -A tests/browser/screenshots.ts DIRECTORY. Pictures of each page, light, dark and on a phone, with
// example mail.
import { join } from "node:path";
import { connectStdioChat } from "../support/chat.ts";
import { createSandbox } from "../support/sandbox.ts";
import { closeBrowser, logOut, openDashboard } from "./browser.ts";
import { capturePages, DESKTOP } from "./capture_pages.ts";

const [directory] = Deno.args;
const PAGES = {
  overview: "./",
  project: "./?project=shop",
  timeline: "timeline?project=*",
  inbox: "inbox",
  requests: "requests",
  chats: "chats",
  chat: "chat?name=shop/backend",
  thread: "thread?id=3",
  data: "message?id=2",
  search: "search?q=staging",
};

await using sandbox = createSandbox();
sandbox.defer(closeBrowser);
const { page } = await openDashboard(sandbox, "./", { viewport: DESKTOP, deviceScaleFactor: 1.5 });
const takeScreenshot = (name) => page.screenshot({ path: join(directory, `${name}.png`) });
await takeScreenshot("light-empty");

const chat = (project, name, description, ...groups) =>
  connectStdioChat(sandbox, { name, register: { project, description, groups } });
const lead = await chat("shop", "lead", "Plans the refund feature");
const backend = await chat("shop", "backend", "Payments API", "dev");
const frontend = await chat("shop", "frontend", "Checkout page", "dev");
const tests = await chat("shop", "tests", "Runs the suites", "dev");
const writer = await chat("blog", "writer", "Release notes");

const sendJob = (text, needs) => lead.send({ to: "#dev", text, request: true, needs });
const sendReply = (chat, { id }, status, text, data) => chat.send({ reply_to: id, status, text, data });
const endpoint = await sendJob("Add the refund endpoint");
const cases = Array.from(
  { length: 400 },
  (_, i) => ({ test: `refund ${i}`, ms: 40 + i * 37 % 900, passed: i % 9 > 0 }),
);
await tests.send({ to: "backend", text: "Full report from staging.", data: { commit: "4e1f9c2", failed: 45, cases } });
const cent = await sendJob("Find out why the checkout total is off by a cent");
await sendReply(backend, endpoint, "done", "`POST /refunds` is in, with 14 tests.");
await sendReply(
  frontend,
  cent,
  "working",
  "These orders round each line instead of the sum:",
  `[{"order":9007199254740993,"currency":"EUR","shown":119.90,"charged":119.91,"refunded":false},
    {"order":9007199254741207,"currency":"USD","shown":48.50,"charged":48.49,"refunded":true}]`,
);
await sendReply(
  frontend,
  cent,
  "working",
  `## The cause is in \`total.ts\`

It rounds **each line**, where the [payment guide](https://example.com/rounding) rounds the sum.

\`\`\`diff
@@ -12,3 +12,3 @@
 export function total(lines) {
-  return sum(lines.map((line) => round(line.price * line.count)));
+  return round(sum(lines.map((line) => line.price * line.count)));
 }
\`\`\`

| Order | Before | After |
|---|--:|--:|
| EUR | 119.91 | 119.90 |
| USD | 48.49 | 48.50 |`,
);
const load = await sendJob("Load-test refunds on staging");
await sendReply(tests, load, "working", "Ramping up to 200 requests a second.");
await sendJob("Update the receipt e-mail", [cent.id]);
await sendJob("Translate the refund form");
await sendReply(
  backend,
  await sendJob("Upgrade the payment SDK"),
  "failed",
  "Version 9 needs Node 24, and production runs 22.",
);
await writer.send({ to: "human", text: "The release notes are drafted. Shall I mention refunds already?" });
await lead.send({
  to: "human",
  text: "May I deploy refunds to production?\n\nStaging is green. It adds the table `refunds` and changes no other.",
  request: true,
});
await writer.send({ to: "human", text: "The changelog links are fixed." });
await backend.send({
  to: "human",
  reply_to: (await lead.send({ to: "backend", text: "Migrate the orders table", request: true })).id,
  status: "needs_input",
  text: "Can the column `legacy_total` be dropped?",
});
await Promise.all([lead, backend, frontend].map((chat) => chat.inbox()));
await tests.close();

await capturePages(page, directory, PAGES);
await logOut(page);
await takeScreenshot("phone-door");
