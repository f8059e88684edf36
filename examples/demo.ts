// `npm run demo`: a lead queues three jobs for two workers, and waits once for all of them.
// Each chat is a real MCP server on stdio. This script makes the tool calls that a model would make.
import { type Chat, type DemoMailbox, withDemoMailbox } from "./demo_mailbox.ts";

const INVOICES = {
  "january.csv": "customer,amount\nann,120.10\nbob,80.20\n",
  "february.csv": "customer,amount\nann,95.50\ncyd,310.00\n",
};

/** Claims the next job, which is message `jobId`, and replies with the sum of the attached table. */
async function sumInvoices(worker: Chat, jobId: number): Promise<number> {
  await worker.call("inbox", { claim: true });
  const result = await worker.call("read", { id: jobId, query: "sum(.amount)" });
  const total = Number(result.match(/^[\d.]+$/m)?.[0]);
  await worker.call("send", { reply_to: jobId, status: "done", text: `Total: ${total.toFixed(2)}` });
  return total;
}

async function completeJobs(ana: Chat, bob: Chat): Promise<void> {
  const total = await sumInvoices(ana, 1) + await sumInvoices(bob, 2);
  // Job 3 is ready now, and comes with the replies to the jobs that it needs.
  await ana.call("inbox", { claim: true });
  await ana.call("send", { reply_to: 3, status: "done", text: `Both months: ${total.toFixed(2)}` });
}

async function runTeam(mailbox: DemoMailbox): Promise<void> {
  const lead = await mailbox.startChat("lead");
  const ana = await mailbox.startChat("ana", ["workers"]);
  const bob = await mailbox.startChat("bob", ["workers"]);

  for (const [name, content] of Object.entries(INVOICES)) {
    mailbox.writeProjectFile(name, content);
    await lead.call("send", { to: "#workers", text: "Sum these invoices", files: [name], request: true });
  }
  await lead.call("send", { to: "#workers", text: "Add the two totals", needs: [1, 2] });

  await Promise.all([lead.call("inbox", { for: "all" }), completeJobs(ana, bob)]);
}

await withDemoMailbox(async (mailbox) => {
  await runTeam(mailbox);
  if (!Deno.stdin.isTerminal() || !Deno.stdout.isTerminal()) return;
  console.log("To see this mail in the dashboard, open:");
  await mailbox.serveDashboard();
});
