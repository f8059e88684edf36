// A repository with uncommitted changes, a Codex transcript, a read-only agent "critic" and an editing agent "builder".
import { dirname, join } from "node:path";
import { createRepositoryFactory } from "../tests/support/repositories.ts";
import { installStandInClient } from "./agent_overhead.ts";

const LINES_PER_FILE = 100;
const TOOL_OUTPUT_BYTES = 20_000;

/** `changedFileCount` files have uncommitted changes, and each run of the builder rewrites them. */
export const PROJECT_SIZES = [
  { name: "small", fileCount: 50, changedFileCount: 2, exchangeCount: 10 },
  { name: "large", fileCount: 5_000, changedFileCount: 200, exchangeCount: 2_500 },
];

export async function createProject(sandbox, { fileCount, changedFileCount, exchangeCount }) {
  const { init, git } = createRepositoryFactory(sandbox);
  const root = init("project");
  function writeFiles(count, version) {
    for (let index = 0; index < count; index++) {
      const lines = Array.from({ length: LINES_PER_FILE }, (_, line) => `const v${line} = ${version}(${index});\n`);
      writeFile(join(root, `src/module${index % 100}/file${index}.ts`), lines.join(""));
    }
  }
  writeFiles(fileCount, "before");
  git(root, "add", "--all");
  git(root, "commit", "--quiet", "-m", "Add files");
  writeFiles(changedFileCount, "after");

  // Only the builder works in a worktree.
  installStandInClient(
    sandbox,
    "claude",
    `cat > /dev/null
lines=$(seq ${LINES_PER_FILE})
case $PWD in */worktrees/*)
  for i in $(seq 0 ${changedFileCount - 1}); do
    for line in $lines; do echo "const v$line = run$$($i);"; done > "src/module$((i % 100))/file$i.ts"
  done ;;
esac
echo '${JSON.stringify({ type: "result", result: "Finished." })}'\n`,
  );
  for (
    const args of [
      ["limits", "--max-per-hour", "1000"],
      ["add", "critic", "--client", "claude-code"],
      ["add", "builder", "--client", "claude-code", "--edit", "--check", "test -d src"],
    ]
  ) await sandbox.run(["agent", ...args]);

  const transcriptPath = join(sandbox.home, ".codex/sessions/rollout.jsonl");
  writeFile(transcriptPath, Array.from({ length: exchangeCount }, (_, index) => formatExchange(index)).join(""));
  /** Runs the hook that tells the mailbox where the transcript of conversation `id` is. */
  const recordConversation = (id) =>
    sandbox.run(["hook", "--client", "codex"], {
      input: JSON.stringify({
        hook_event_name: "UserPromptSubmit",
        session_id: id,
        prompt: "Go on.",
        transcript_path: transcriptPath,
        cwd: root,
      }),
    });
  const conversationId = crypto.randomUUID();
  await recordConversation(conversationId);
  return { conversationId, recordConversation };
}

function formatExchange(index) {
  return [
    { type: "event_msg", payload: { type: "user_message", message: `Fix test ${index}.` } },
    { type: "response_item", payload: { type: "function_call_output", output: "x".repeat(TOOL_OUTPUT_BYTES) } },
    { type: "event_msg", payload: { type: "agent_message", message: `Test ${index} passes.` } },
  ].map((record) => `${JSON.stringify(record)}\n`).join("");
}

function writeFile(path, text) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  Deno.writeTextFileSync(path, text);
}
