import { cpus, loadavg, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { renderChart } from "./chart.ts";
import { measureDuration } from "./measure.ts";
import { formatMetricsTable } from "./table.ts";
import { createBenchmarkContext } from "./context.ts";

/** Each exports `run(report, bench)`, and calls `report` with each figure. */
const SECTIONS = {
  stdio: {
    summary: "Start-up, sends and noticing, beside the floor and peers",
    load: () => import("./sections/stdio.ts"),
  },
  footprint: { summary: "Memory and idle CPU of chats", load: () => import("./sections/footprint.ts") },
  tokens: { summary: "What the tools and their results cost a model", load: () => import("./sections/tokens.ts") },
  wake: { summary: "Hooks and waking", load: () => import("./sections/wake.ts") },
  edits: { summary: "The hooks around a tool call, in the server", load: () => import("./sections/edits.ts") },
  clients: { summary: "The same hooks in the real clients", load: () => import("./sections/clients.ts") },
  http: { summary: "Many clients on one server", load: () => import("./sections/http.ts") },
  greedy: { summary: "One token overloads a server", load: () => import("./sections/greedy.ts") },
  hosted: { summary: "A database that is 30 ms away", load: () => import("./sections/hosted.ts") },
  team: { summary: "Search, dashboard, fan-out and export", load: () => import("./sections/team.ts") },
  jobs: { summary: "A lead and its workers, and long queues", load: () => import("./sections/jobs.ts") },
  agents: { summary: "What starting an agent adds", load: () => import("./sections/agents.ts") },
  review: { summary: "A review by Codex, beside codex-plugin-cc", load: () => import("./sections/review.ts") },
  worktree: { summary: "Isolating an editing run, and its merge", load: () => import("./sections/worktree.ts") },
  progress: { summary: "Busy runs beside another chat's sends", load: () => import("./sections/progress.ts") },
  editing: { summary: "Parallel, checked and reviewed editing runs", load: () => import("./sections/editing.ts") },
  features: { summary: "Delegated work through every interface", load: () => import("./sections/features.ts") },
  scale: { summary: "Every operation over every transport", load: () => import("./sections/scale.ts") },
  projects: { summary: "Addresses among many chats, and a migration", load: () => import("./sections/projects.ts") },
  data: { summary: "Packing and queries", load: () => import("./data.ts") },
  files: { summary: "Logs, tables and unusual data", load: () => import("./sections/files.ts") },
  prune: { summary: "Pruning 1 GB beside another chat", load: () => import("./sections/prune.ts") },
  overview: { summary: "The overview of a million messages", load: () => import("./sections/overview.ts") },
  million: { summary: "Every operation on a million messages", load: () => import("./sections/million.ts") },
};

const OPTIONS = {
  quick: { type: "boolean" },
  json: { type: "string" },
  chart: { type: "string" },
  product: { type: "string" },
  "claude-peers": { type: "string" },
  "claude-peers-broker": { type: "string" },
  "agent-bus": { type: "string" },
  "codex-plugin-cc": { type: "string" },
  headroom: { type: "string" },
  help: { type: "boolean", short: "h" },
};

const HELP = `Usage: deno task bench [SECTION...] [OPTION...]

Measures on Linux and marks each target as met or MISSED. Exits with 1 if a section could not be measured.

Sections (all by default):
${Object.entries(SECTIONS).map(([name, { summary }]) => `  ${name.padEnd(10)} ${summary}`).join("\n")}

Options:
  --quick                        One short round on small mailboxes: shows that it runs, not how fast
  --json FILE                    Write the figures as JSON
  --chart FILE                   Draw the figures of stdio, footprint and http as SVG
  --product COMMAND              Measure an installed product instead of the checkout
  --claude-peers COMMAND         Also measure claude-peers, whose server this starts,
  --claude-peers-broker COMMAND  and whose broker this starts
  --agent-bus COMMAND            Also measure agent-bus, whose MCP server this starts
  --codex-plugin-cc DIRECTORY    Also measure codex-plugin-cc, from this checkout of it
  --headroom COMMAND             Also measure Headroom's format, which this prints for the JSON on its stdin

Commands run with a cleared environment, so name programs by their path.`;

function parse(args) {
  const { values: options, positionals } = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
  if (unknown) throw new Error(`There is no section "${unknown}".`);
  if (!options["claude-peers"] !== !options["claude-peers-broker"]) {
    throw new Error("--claude-peers and --claude-peers-broker go together.");
  }
  return { options, names: positionals.length > 0 ? positionals : Object.keys(SECTIONS) };
}

/** A section that fails keeps the figures that it has, and does not stop the others. */
async function runSection(name, bench) {
  console.log(`\n${name}: ${SECTIONS[name].summary}`);
  const section = { name, figures: [] };
  const ms = await measureDuration(async () => {
    try {
      const { run } = await SECTIONS[name].load();
      await run((figure) => section.figures.push(figure), bench);
    } catch (error) {
      section.error = error.message;
      console.error(error);
    }
  });
  section.seconds = Math.round(ms / 1000);
  console.log(
    `${formatMetricsTable(section.figures)}\n  ${
      section.error === undefined ? "Took" : "FAILED after"
    } ${section.seconds} s.`,
  );
  return section;
}

async function main({ options, names }) {
  const machine = {
    cpu: cpus()[0].model,
    cores: navigator.hardwareConcurrency,
    memoryGb: Math.round(totalmem() / 2 ** 30),
    deno: Deno.version.deno,
    load: loadavg()[0],
  };
  console.log(`${machine.cores} x ${machine.cpu}, Deno ${machine.deno}, load ${machine.load.toFixed(2)}`);
  if (options.quick) console.log("A quick run: its figures and verdicts are rough.");

  await using bench = await createBenchmarkContext(options);
  const sections = [];
  for (const name of names) sections.push(await runSection(name, bench));

  const figures = sections.flatMap((section) => section.figures);
  const targets = figures.filter(({ met }) => met !== undefined);
  const missed = targets.filter(({ met }) => !met);
  const failed = sections.filter(({ error }) => error !== undefined).map(({ name }) => name);
  console.log(`\n${targets.length - missed.length} of ${targets.length} targets met.`);
  if (missed.length > 0) console.log(formatMetricsTable(missed));
  if (failed.length > 0) console.log(`FAILED: ${failed.join(", ")}`);

  if (options.json) {
    const run = {
      date: new Date(),
      machine,
      quick: Boolean(options.quick),
      installed: Boolean(options.product),
      sections,
    };
    await Deno.writeTextFile(options.json, `${JSON.stringify(run, null, 2)}\n`);
  }
  if (options.chart) {
    const svg = renderChart(figures);
    if (svg) await Deno.writeTextFile(options.chart, svg);
    else console.error("There is nothing to draw: run stdio, footprint or http.");
  }
  return failed.length > 0 ? 1 : 0;
}

let invocation;
try {
  invocation = parse(Deno.args);
} catch (error) {
  console.error(`${error.message} See "deno task bench --help".`);
  Deno.exit(2);
}
if (invocation.options.help) console.log(HELP);
else Deno.exit(await main(invocation));
