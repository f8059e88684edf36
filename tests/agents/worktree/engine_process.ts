// Runs one step of the engine in a process that kills itself with SIGKILL partway through.
import { applyChange } from "../../../lib/agents/worktree/apply.ts";
import { loadChange } from "../../../lib/agents/worktree/change_store.ts";
import { createWorktree } from "../../../lib/agents/worktree/worktree.ts";

const { task, ...options } = JSON.parse(Deno.args[0]);
const killSelf = () => Deno.kill(Deno.pid, "SIGKILL");

if (task === "edit") {
  const { root } = await createWorktree(options);
  Deno.writeTextFileSync(`${root}/partial.txt`, "partial\n");
  killSelf();
}

// Each rename in the checkout goes through one of these functions. The receipt's rename commits the transaction.
let renameCount = 0;
const { dlopen, renameSync, Command } = Deno;
const countRename = () => ++renameCount === options.killAtRename && killSelf();
Deno.dlopen = (...args) => {
  if (options.hasAtomicRename === false) throw new Error("not supported");
  countRename();
  return dlopen(...args);
};
Deno.renameSync = (from, to) => {
  if (!to.endsWith(".journal")) countRename();
  renameSync(from, to);
  if (options.killAfterCommit && to.endsWith(".receipt")) killSelf();
};
if (options.hasRecoveryProcess === false) {
  Object.defineProperty(Deno, "Command", {
    value: function (program, commandOptions) {
      return new Command(program, { ...commandOptions, ...commandOptions.detached && { args: ["--version"] } });
    },
  });
}
await applyChange(loadChange(options.stateDirectory, options.id), options);
