// `deno task test [FILE...] [OPTION...]`: updates the bundle, then runs `deno test` with the same arguments.
import { existsSync, readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, sep } from "node:path";
import { updateBundle } from "./bundle.ts";
import { YOUNG_GENERATION_FLAG } from "./process_pool/pool.ts";
import { DENO_DIR, PROJECT_ROOT } from "./sandbox.ts";
import { runInShards } from "./shards.ts";

/** Each of these directories has its own task. */
const EXCLUDED_DIRECTORIES = ["tests/real_clients", "tests/browser", "tests/install", "tests/soak"];

/** The longest files start first, so that no core is idle while one of them ends the run. */
const SLOW_FILES = [
  "tests/mail/histories/histories.test.ts",
  "tests/e2e/groups.test.ts",
  "tests/e2e/team.test.ts",
  "tests/agents/editing/editing_run.test.ts",
  "tests/agents/admission.test.ts",
  "tests/cli/doctor/smoke_test.test.ts",
  "tests/cli/doctor/doctor.test.ts",
  "tests/e2e/notifications.test.ts",
  "tests/e2e/remote.test.ts",
  "tests/e2e/remote_database.test.ts",
  "tests/e2e/model.test.ts",
  "tests/e2e/processes.test.ts",
  "tests/kv/backends/fault_injection.test.ts",
];

/** More workers than cores, because many tests wait for a timer of the product. */
const WORKERS_PER_CORE = 2;

function listTestFiles() {
  const paths = readdirSync(join(PROJECT_ROOT, "tests"), { recursive: true })
    .map((name) => `tests/${name.replaceAll(sep, "/")}`)
    .filter((path) => path.endsWith(".test.ts") && !EXCLUDED_DIRECTORIES.some((name) => path.startsWith(`${name}/`)));
  return [...new Set([...SLOW_FILES.filter((path) => paths.includes(path)), ...paths.sort()])];
}

const hasPathArgument = Deno.args.some((arg) => /^(\.[\\/])?tests\b|\.test\.ts$/.test(arg) && existsSync(arg));
const workerCount = Number(Deno.env.get("DENO_JOBS") ?? WORKERS_PER_CORE * availableParallelism());
const options = {
  args: [
    "test",
    "-A",
    "--no-check",
    YOUNG_GENERATION_FLAG,
    `--config=${join(PROJECT_ROOT, "deno.json")}`,
    ...Deno.args,
  ],
  env: { TEST_BUNDLE: await updateBundle(), TEST_DENO_DIR: DENO_DIR },
};
if (hasPathArgument) {
  Deno.exit((await new Deno.Command(Deno.execPath(), options).spawn().status).code);
}
Deno.exit(await runInShards(listTestFiles(), workerCount, options) ? 0 : 1);
