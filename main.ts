import { runCli } from "./lib/cli/run_cli.ts";

// An explicit exit, because a pending file lock or watch would keep the process alive.
Deno.exit(await runCli(Deno.args, Deno.env.toObject()));
