import assert from "node:assert/strict";
import { join } from "node:path";
import { agentTest, encodeScript, setUpRequesterAndAgent } from "../agents/agents.ts";
import { setUpBuilder } from "../agents/editing/fixture.ts";
import { startServer } from "../support/chat.ts";
import { startDashboard } from "../support/dashboard.ts";
import { createConditionalTest } from "../support/platform.ts";
import { createSandbox } from "../support/sandbox.ts";
import {
  locateDraftInput,
  navigateToPage,
  openDashboard,
  openPage,
  waitForElement,
  waitForLiveConnection,
} from "./browser.ts";
import { clickButton, waitForRemoval } from "./shared_dashboard.ts";

const checkTest = createConditionalTest("Linux", "ps", "bwrap");
const ORIGINAL_TEXT = "1\n2\n3\n4\n5\n";

const waitForChangeState = (page, state, scope = "") => waitForElement(page, `${scope} .change-panel .state`, state);
const listButtons = (page, scope = "") => page.locator(`${scope} .change-panel button`).allTextContents();

/** Opens `address` without its event stream, so that the page keeps its state until it submits a form. */
async function openStalePage(page, address) {
  await navigateToPage(page, address);
  await waitForLiveConnection(page);
  await page.evaluate(async () => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
    await (await import("../live.js")).refreshPage();
  });
}

/** Posts `fields` as the page's form would, and returns the response's body. */
function postChangesForm(page, fields) {
  return page.evaluate(async (fields) => {
    const headers = { "x-csrf-token": document.getElementById("app").dataset.csrf };
    return await (await fetch("./changes", { method: "POST", headers, body: new URLSearchParams(fields) })).json();
  }, fields);
}

checkTest("the dashboard applies, reverts and discards an agent's changes", async (t) => {
  await using sandbox = createSandbox();
  const options = [
    "--no-apply",
    "--check",
    "echo all green; ! test -e broken",
    "--reviewer",
    "critic",
    "--max-rounds",
    "1",
  ];
  const { lead, read, write, send, awaitReply } = await setUpBuilder(sandbox, options);
  const id = await send({ turns: [{ append: { "a.txt": "agent\n" } }] });
  const report = (await awaitReply(id)).id;
  const { page } = await openDashboard(sandbox);

  await t.step("status lists a pending change under Needs you, with the command that applies it", async () => {
    const { stdout } = await sandbox.run(["status"]);
    assert.match(stdout, /^Needs you \(1\)[^]*1 file pending \(\+1 -0\), check passed, review approved/);
    assert.ok(stdout.includes(`Apply it: mcpmessage apply ${report}\n`), stdout);
  });

  await t.step("the row of a pending change links to the check's log and the review", async () => {
    assert.deepEqual(await listButtons(page, "#needs_you"), ["Apply", "Discard"]);
    await page.getByRole("link", { name: "check passed" }).click();
    await waitForElement(page, "#data .viewer", "all green");
    await page.getByRole("link", { name: "review approved" }).click();
    await waitForElement(page, "#data .viewer", "VERDICT: APPROVE");
  });

  await t.step("a dashboard that an AI client started does not apply a change", async () => {
    const { link } = await startDashboard(sandbox, ["--no-open"], { env: { CLAUDECODE: "1" } });
    const other = await openPage(sandbox, link);
    await waitForElement(other, ".reason", new RegExp(`only the user applies.*mcpmessage apply ${report}`));
    assert.deepEqual(await listButtons(other), ["Discard"]);
    const { error } = await postChangesForm(other, { report, state: "pending", operation: "apply" });
    assert.deepEqual([error.code, read("a.txt")], ["forbidden", ORIGINAL_TEXT]);
    await other.close();
  });

  await t.step("a server offers actions only with an owner token and the stored change", async () => {
    // Starting a server with an owner token ends every login, which Firefox reports as an error of an open page.
    await page.goto("about:blank");
    const cases = [
      [{}, ["Apply", "Discard"], /^$/],
      [{ token: null, args: ["--allow-insecure"] }, [], /no owner token/],
      [{ env: { HOME: join(sandbox.root, "other"), MCPMESSAGE_DB: sandbox.db } }, [], /on another machine/],
    ];
    for (const [serverOptions, buttons, reason] of cases) {
      const server = await startServer(sandbox, serverOptions);
      const env = server.token ? { MCPMESSAGE_TOKEN: server.token } : {};
      const { stdout } = await sandbox.run(["ui", "--no-open", "--remote", server.url], { env });
      const other = await openPage(sandbox, stdout.trim());
      await waitForChangeState(other, "pending");
      assert.deepEqual(await listButtons(other), buttons);
      assert.match((await other.locator(".reason").allTextContents()).join(), reason);
      await other.close();
      await server.kill("SIGTERM");
    }
  });

  await t.step("a conflict shows its message and changes nothing", async () => {
    await page.goto((await startDashboard(sandbox)).link);
    write("a.txt", `${ORIGINAL_TEXT}user\n`);
    await clickButton(page, `#m${id}`, "Apply");
    await waitForElement(page, ".change-panel .problem", "Nothing was changed: later edits conflict in a.txt");
    await lead.send({ to: "human", text: "Refresh" });
    await waitForElement(page, ".row", "Refresh");
    assert.match(await page.locator(".change-panel").textContent(), /^pending.*later edits conflict/);
    assert.equal(read("a.txt"), `${ORIGINAL_TEXT}user\n`);
    write("a.txt", ORIGINAL_TEXT);
  });

  await t.step("a double click on Apply applies once and finishes the request", async () => {
    await page.getByRole("button", { name: "Apply" }).dblclick();
    await waitForChangeState(page, "applied", "#finished");
    assert.deepEqual([read("a.txt"), (await awaitReply(id)).status], [`${ORIGINAL_TEXT}agent\n`, "done"]);
    const { note } = await postChangesForm(page, { report, state: "pending", operation: "apply" });
    assert.deepEqual([note, read("a.txt")], [
      `The changes of #${report} had already been applied.`,
      `${ORIGINAL_TEXT}agent\n`,
    ]);
  });

  await t.step("Revert on the diff's page takes the change out, and the page shows the new state", async () => {
    await page.getByTitle("changes.diff").click();
    await waitForElement(page, ".diff", "agent");
    await clickButton(page, ".change-panel", "Revert");
    await waitForChangeState(page, "discarded");
    assert.deepEqual([read("a.txt"), await listButtons(page)], [ORIGINAL_TEXT, ["Apply"]]);
  });

  await t.step("Apply on a stale page changes nothing", async () => {
    const staleId = await send({ turns: [{ write: { "b.txt": "b\n" } }] });
    await awaitReply(staleId);
    await openStalePage(page, `thread?id=${staleId}`);
    await lead.send({ reply_to: staleId, status: "cancelled" });
    await waitForChangeState(page, "pending");
    await clickButton(page, ".change-panel", "Apply");
    await waitForElement(page, "#toast", /^Nothing was changed: .* are discarded/);
    await waitForChangeState(page, "discarded");
    assert.equal(read("b.txt"), undefined);
  });

  await t.step(
    "a revision replaces a change, and Discard in the thread ends the request without a failure",
    async () => {
      const revisedId = await send({ turns: [{ write: { "c.txt": "first\n" } }] });
      const first = await awaitReply(revisedId);
      await lead.send({ reply_to: first.id, text: encodeScript({ turns: [{ write: { "c.txt": "second\n" } }] }) });
      await navigateToPage(page, `thread?id=${revisedId}`);
      await waitForElement(page, `#m${first.id} .reason`, "replace these");
      assert.deepEqual(await listButtons(page), ["Apply", "Discard"]);
      await clickButton(page, ".change-panel", "Discard");
      await waitForElement(page, "#toast", "Discarded");
      await navigateToPage(page, "./");
      await waitForChangeState(page, "discarded", `#finished #m${revisedId}`);
      assert.equal(read("c.txt"), undefined);
    },
  );

  await t.step("a pending change for a plain message needs the user, and cannot be marked read", async () => {
    await send({ turns: [{ write: { "e.txt": "plain\n" } }] }, { request: false });
    const row = page.locator("#needs_you .row:has(.change-panel)");
    await row.waitFor();
    assert.deepEqual(await row.locator(".buttons button").allTextContents(), ["Apply", "Discard"]);
    const [, reportId] = (await sandbox.run(["status"])).stdout.match(/mcpmessage read (\d+) --file changes.diff/);
    await sandbox.run(["read", reportId, "--file", "changes.diff"]);
    assert.match((await sandbox.run(["status"])).stdout, new RegExp(`Apply it: mcpmessage apply ${reportId}`));
    await row.getByRole("button", { name: "Apply" }).click();
    await row.waitFor({ state: "detached" });
    assert.equal(read("e.txt"), "plain\n");
  });

  await t.step("a change that has failed its check offers Apply anyway", async () => {
    const brokenId = await send({ turns: [{ write: { broken: "" } }] });
    await waitForElement(page, `#failed #m${brokenId} .change-panel`, "check failed");
    assert.deepEqual(await listButtons(page, `#m${brokenId}`), ["Apply anyway"]);
  });

  await t.step("the change of a failed run can be applied", async () => {
    const failedId = await send({ turns: [{ write: { "d.txt": "half\n" }, exit: 3 }] });
    await clickButton(page, `#failed #m${failedId}`, "Apply");
    await waitForChangeState(page, "applied", `#m${failedId}`);
    assert.equal(read("d.txt"), "half\n");
  });
  assert.deepEqual(page.problems, []);
});

agentTest("the dashboard shows runs as they happen", async (t) => {
  await using sandbox = createSandbox();
  const { agents, lead } = await setUpRequesterAndAgent(sandbox);
  const send = async (script, fields) =>
    (await lead.send({ to: "helper", request: true, text: encodeScript(script), ...fields })).id;
  const id = await send({ uses: [["Read", { file_path: "cart.ts" }]], until: agents.gate().path });
  const { page } = await openDashboard(sandbox);

  await t.step("a row shows the activity, and the elapsed time advances without a refresh", async () => {
    await waitForElement(page, `#m${id} .activity`, "reading cart.ts");
    await openStalePage(page, "./");
    const timer = page.getByRole("timer");
    const shownTime = await timer.textContent();
    assert.match(shownTime, /^(\d+ min )?\d+ s$/);
    await timer.filter({ hasNotText: shownTime }).waitFor();
  });

  await t.step("Stop on a stale page does not stop the request's next run", async () => {
    await openStalePage(page, `thread?id=${id}`);
    await agents.command(["stop", "helper"]);
    await lead.inbox({ for: [id], wait: 60 });
    await lead.send({ reply_to: id, status: "open" });
    await agents.started(2);
    await clickButton(page, "#thread-runs", "Stop the run");
    await waitForElement(page, "#toast", "has changed since the page showed it");
  });

  await t.step("a double click on Stop in the thread ends the run and keeps the draft", async () => {
    await page.reload();
    await locateDraftInput(page).fill("Half a thought");
    await page.getByRole("button", { name: "Stop the run" }).dblclick();
    await waitForRemoval(page, ".active-runs");
    assert.equal((await lead.inbox({ for: [id], wait: 60 })).messages.at(-1).stopped_by_user, true);
    assert.equal(await locateDraftInput(page).inputValue(), "Half a thought");
  });

  await t.step("a run appears in the thread without moving the focus from a draft", async () => {
    await locateDraftInput(page).focus();
    const gate = agents.gate();
    await send({ uses: [["Read", { file_path: "total.ts" }]], until: gate.path }, { reply_to: id });
    await waitForElement(page, "#thread-runs .activity", "reading total.ts");
    await page.keyboard.type("!");
    assert.match(await locateDraftInput(page).inputValue(), /^!?Half a thought!?$/);
    assert.equal((await locateDraftInput(page).inputValue()).length, "Half a thought!".length);
    gate.open();
    await waitForRemoval(page, ".active-runs");
  });

  await t.step("the Runs page has the totals of status --since for the selected period", async () => {
    await agents.idle();
    await page.locator("#tabs").getByRole("link", { name: "Runs" }).click();
    await page.getByRole("link", { name: "7 days" }).click();
    await waitForElement(page, "[aria-label=Period] [aria-current]", "7 days");
    const { stdout } = await sandbox.run(["status", "--since", "7d"]);
    const expected = stdout.split("Total\n")[1].trim().split(/\n\s*/);
    assert.match(expected[0], /^3 runs: 1 done/);
    assert.deepEqual(await page.getByLabel("Total").locator("p:not(:empty)").allTextContents(), expected);
  });

  await t.step("the overview names a paused agent and its reset time until the pause ends", async () => {
    await navigateToPage(page, "./");
    const limit = join(sandbox.root, "limit");
    const resetsAt = (Math.floor(Date.now() / 60_000) + 120) * 60_000;
    Deno.writeTextFileSync(limit, String(resetsAt));
    await send({ limit });
    const resetTime = new Date(resetsAt).toISOString().slice(11, 16);
    await waitForElement(page, "#pauses", new RegExp(`helper is paused until \\S+ ${resetTime} UTC.*usage limit`));
    await agents.command(["renew"]);
    await waitForRemoval(page, "#pauses");
  });
  assert.deepEqual(page.problems, []);
});
