// Usage: deno run -A tests/browser/feature_screenshots.ts DIRECTORY. Pictures of the dashboard while stub agents work on
// five jobs. docs.png, reduced to 256 colours, is docs/dashboard.png.
import { join } from "node:path";
import { encodeScript, installStubClient } from "../agents/agents.ts";
import { connectStdioChat } from "../support/chat.ts";
import { createRepositoryFactory } from "../support/repositories.ts";
import { createSandbox } from "../support/sandbox.ts";
import { closeBrowser, openDashboard, waitForElement } from "./browser.ts";
import { capturePages, DESKTOP } from "./capture_pages.ts";

const [directory] = Deno.args;
await using sandbox = createSandbox();
sandbox.defer(closeBrowser);
const repositories = createRepositoryFactory(sandbox);
repositories.git(repositories.init("project"), "commit", "--allow-empty", "-m", "Start");

const limitFile = join(sandbox.root, "limit");
Deno.writeTextFileSync(limitFile, String(Date.now() + 2 * 60 * 60_000));
const createSource = (name, lineCount) =>
  Array.from({ length: lineCount }, (_, i) => `export const ${name}${i} = ${i};\n`).join("");
const TURNS_BY_JOB = {
  "Validate discount codes": {
    write: { "src/codes.ts": createSource("code", 31), "test/codes.test.ts": createSource("example", 17) },
    say: "Codes are validated against the store's list.",
  },
  "Load the discount settings from the environment": {
    write: { ".envrc": "export DISCOUNT_LIMIT=50\n", "src/settings.ts": createSource("setting", 12) },
    say: "The limit now comes from `DISCOUNT_LIMIT`.",
  },
  "Show the discount in the cart": {
    uses: [["Read", { file_path: "src/cart.ts" }]],
    until: join(sandbox.root, "never"),
  },
  "Add the discount to receipts": { write: { "src/receipt.ts": "BROKEN\n" }, say: "Receipts show the code." },
  "Document discount codes": {},
  "Summarize the week": { limit: limitFile },
};
// The stub reads its script from the message, so `sed` replaces each job's title in the prompt with that script.
const sedFile = join(sandbox.root, "jobs.sed");
Deno.writeTextFileSync(
  sedFile,
  Object.entries(TURNS_BY_JOB)
    .map(([title, turn]) => `s|^${title}$|${encodeScript({ turns: [turn] }).replaceAll("\\", "\\\\")}|\n`).join(""),
);
const stub = join(import.meta.dirname, "../agents/stand_in.js");
const agents = installStubClient(
  sandbox,
  `sed -f "${sedFile}" | "${Deno.execPath()}" run -A --no-config "${stub}" "$@"`,
);
await agents.add("reviewer");
const check = "echo Running the tests; ! grep -r BROKEN src";
await agents.add("builder", ["--edit", "--check", check, "--reviewer", "reviewer", "--max-rounds", "1"]);
const lead = await connectStdioChat(sandbox, { name: "lead", register: { description: "Plans discount codes" } });

const titles = Object.keys(TURNS_BY_JOB);
const ids = [];
for (const text of titles.slice(0, 5)) {
  ids.push(
    (await lead.send({ to: "builder", request: true, text, needs: text === titles[4] ? [ids[1], ids[2]] : [] })).id,
  );
}
const { page } = await openDashboard(sandbox, "./?project=project", { viewport: DESKTOP, deviceScaleFactor: 1 });
page.setDefaultTimeout(120_000);
for (const stage of ["finished", "failed", "needs_you"]) await waitForElement(page, `#${stage} .change-panel`);
await page.setViewportSize({ ...DESKTOP, height: 1180 });
await page.screenshot({ path: join(directory, "docs.png") });
await capturePages(page, directory, {
  overview: "./",
  thread: `thread?id=${ids[1]}`,
  running: `thread?id=${ids[2]}`,
  diff: await page.locator("#needs_you").getByTitle("changes.diff").getAttribute("href"),
  runs: "runs",
}, { fullPage: true });
await lead.send({ to: "reviewer", request: true, text: titles[5], wait: 60 });
await capturePages(page, directory, { paused: "./" });
