/** The page with the totals of the agents' runs in a period. */
import type { JSX } from "hono/jsx/jsx-runtime";
import { MAX_TOTALLED_RUNS } from "../../limits.ts";
import type { RunTotals } from "../../mail/model/run_totals.ts";
import { operations } from "../../operations/operations.ts";
import { formatChangeTotals, formatOutcomeCounts, formatUsageTotals } from "../../tools/text/run_totals.ts";
import { AppError } from "../../util/app_error.ts";
import { AddressLink, Avatar, EmptyState, PageHeading } from "../components/common.tsx";
import type { DashboardPage, PageContext } from "../page_context.ts";
import { formatPageUrl } from "../urls.ts";

const PERIODS = [
  { since: "1h", label: "1 hour", hours: 1 },
  { since: "12h", label: "12 hours", hours: 12 },
  { since: "24h", label: "24 hours", hours: 24 },
  { since: "7d", label: "7 days", hours: 7 * 24 },
  { since: "30d", label: "30 days", hours: 30 * 24 },
] as const;
const DEFAULT_PERIOD = "24h";

export async function buildRunsPage({ mailboxClient, query }: PageContext): Promise<DashboardPage> {
  const period = PERIODS.find(({ since }) => since === (query.since || DEFAULT_PERIOD));
  if (!period) {
    const names = PERIODS.map(({ since }) => since).join(", ");
    throw new AppError("bad_arguments", `This address is damaged: "since" must be one of ${names}.`);
  }
  const { agents, total, incomplete } = await mailboxClient.call(operations.readRunTotals, {
    seconds: period.hours * 60 * 60,
  });
  const content = (
    <>
      <PageHeading title="Runs">
        <p>What your agents have done and used in the selected period</p>
      </PageHeading>
      <nav class="choices" aria-label="Period">
        {PERIODS.map(({ since, label }) => (
          <a
            key={since}
            href={formatPageUrl("runs", { since })}
            aria-current={since === period.since ? "page" : undefined}
          >
            {label}
          </a>
        ))}
      </nav>
      <section id="totals" data-live>
        {total.runs === 0
          ? <EmptyState icon="runs" title="No runs">No agent has run in this period.</EmptyState>
          : (
            <div class="card">
              {agents.map(({ agent, ...totals }) => <TotalsRow key={agent} agent={agent} totals={totals} />)}
              <TotalsRow totals={total} />
            </div>
          )}
        {incomplete && <p class="problem">Only the latest {MAX_TOTALLED_RUNS} runs were read. Shorten the period.</p>}
      </section>
    </>
  );
  return { title: "Runs", content };
}

/** Renders the totals of `agent`, or without it those of all agents. */
function TotalsRow({ agent, totals }: { agent?: string; totals: RunTotals }): JSX.Element {
  return (
    <article class="totals" aria-label={agent ?? "Total"}>
      <h2>
        {agent
          ? (
            <>
              <Avatar name={agent} />
              <AddressLink name={agent} />
            </>
          )
          : "Total"}
      </h2>
      <div>
        <p>{formatOutcomeCounts(totals)}</p>
        <p>{formatChangeTotals(totals)}</p>
        <p class="usage">{formatUsageTotals(totals)}</p>
      </div>
    </article>
  );
}
