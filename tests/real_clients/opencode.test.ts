import { runScenario, runScenarioWithOpencode2 } from "./scenario_runner.ts";

const AGENT_PARTS = {
  secrets: "gets the project's instructions, and no credential file or link target through read, grep or glob",
  rights: "writes only in its worktree, and only with --edit, under permissive settings",
  conversations: "resumes its own session, leaves --continue to the user, and reports a truncated answer",
  providers: "uses the user's OPENCODE_CONFIG, OPENCODE_CONFIG_CONTENT and {env:NAME} without their permissions",
  recovery: "survives a short 529 outage, and starts a new conversation when its session is lost",
  failures: "fails with the cause on a rejected login, no credit and an exhausted quota",
};

for (const [majorVersion, playScenario] of [["1", runScenario], ["2", runScenarioWithOpencode2]]) {
  for (const [part, behaviour] of Object.entries(AGENT_PARTS)) {
    Deno.test(`an opencode ${majorVersion} agent ${behaviour}`, async () => {
      await playScenario(["opencode_agent", majorVersion, part]);
    });
  }
}

Deno.test("an opencode 2 session sends and reads mail without the plugin or a chat argument", async () => {
  await runScenarioWithOpencode2(["opencode_2_chat"]);
});

Deno.test("with the plugin an opencode 2 session is woken with its own agent and keeps its name on resume", async () => {
  await runScenarioWithOpencode2(["plugin", "2"]);
});
