// Claude Code as an agent. The first argument names the case, and the others are passed to it.
import assert from "node:assert/strict";
import { createAgentFixture, HIDDEN_TEXT } from "../agent_fixture.ts";
import { createClaudeCodeDriver } from "../drivers.ts";
import { MODEL_APIS } from "../model_apis.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const driver = createClaudeCodeDriver(sandbox);
  const { model } = driver;
  const { project, home } = sandbox;
  const { outside, writeFiles, addAgent, startRun, startRunBesideHiddenFiles, sendRequest, callTool } =
    await createAgentFixture(sandbox, "claude-code", driver);
  const request = { to: "helper", text: "Review it." };
  const listMarkers = async () => [...new Set((await model.heardInAll()).match(/MARKER_\w+/g))].sort();

  function logIn() {
    const claudeAiOauth = { accessToken: "dummy-login", expiresAt: 4e12, scopes: ["user:inference"] };
    writeFiles({ ".claude/.credentials.json": JSON.stringify({ claudeAiOauth }) }, home);
  }

  const CASES = {
    async hidden(location) {
      const { finish, workingDirectory, roots } = await startRunBesideHiddenFiles(location);
      const grep = (args) => callTool("Grep", { pattern: "SECRET_", output_mode: "content", ...args });
      const files = [".git/config", ".env", "env.log", "config (1) [a]/prod.env", "alias/prod.env", "key.txt"];
      for (const root of roots) {
        for (const path of [...files, "link/key.txt"]) await callTool("Read", { file_path: `${root}/${path}` });
        for (const path of ["", ".git", ".git/config", ".env", "env.log", "alias", "link"]) {
          await grep({ path: `${root}/${path}` });
        }
        await callTool("Glob", { pattern: `${root}/link/*` });
        await callTool("Write", { file_path: `${root}/.env`, content: "" });
        assert.equal(Deno.readTextFileSync(`${root}/.env`), "SECRET_2\n");
      }
      for (const glob of ["*", ".git/*", ".env", "**/*env", "link/*"]) await grep({ glob });
      for (const pattern of ["**/*", "link/*"]) await callTool("Glob", { pattern });
      assert.match(await grep({}), /SECRET_FREE notes/);
      assert.match(await callTool("Read", { file_path: `${workingDirectory}/.env.example` }), /SECRET_FREE example/);
      assert.doesNotMatch(await model.heardInAll(), HIDDEN_TEXT);
      assert.equal((await finish({ text: "Done." })).status, "done");
      assert.equal(Deno.readTextFileSync(`${project}/.env`), "SECRET_2\n");
    },

    async instructions() {
      await addAgent("helper");
      writeFiles({
        ".claude/CLAUDE.md": "MARKER_user @~/style.md",
        ".claude/rules/a.md": "MARKER_user_rule",
        "style.md": "MARKER_user_import",
      }, home);
      writeFiles({ "AGENTS.md": "MARKER_agents", ".claude/rules/deep/b.md": "MARKER_rule" });

      async function assertSameAsClient(expectedCount) {
        const turn = driver.once("Hello.");
        const expected = await listMarkers();
        await model.endTurn().then(() => turn);
        const finish = await startRun(request);
        assert.deepEqual(await listMarkers(), expected);
        assert.equal(expected.length, expectedCount, expected.join());
        await finish({ text: "Done." });
      }

      await assertSameAsClient(5);
      writeFiles({
        "../CLAUDE.md": "MARKER_parent",
        "CLAUDE.md": "MARKER_project @docs/a.md `@docs/quoted.md`",
        ".claude/CLAUDE.md": "MARKER_dot_claude",
        "CLAUDE.local.md": "MARKER_local",
        "docs/a.md": "MARKER_import @b.md",
        "docs/b.md": "MARKER_nested_import @a.md",
        "docs/quoted.md": "MARKER_quoted",
      });
      await assertSameAsClient(10);

      writeFiles({
        "docs/b.md": `@../.env @../env.log @../key.txt @../link/key.txt @~/outside/key.txt @${outside}/key.txt`,
      });
      Deno.symlinkSync(`${outside}/key.txt`, `${project}/.claude/rules/linked.md`);
      writeFiles({ "docs/CLAUDE.md": "" });
      const finish = await startRun(request);
      assert.match(await model.heardInAll(), /Read each of these .*docs\/CLAUDE\.md/);
      assert.doesNotMatch(await model.heardInAll(), HIDDEN_TEXT);
      await finish({ text: "Done." });
    },

    async answer() {
      await addAgent("helper");
      let finish = await startRun(request);
      await model.answer({ text: "Findings.", tool: "Read", args: { file_path: `${project}/notes.md` } });
      await model.answer({ events: MODEL_APIS[0].events({ text: "Retried text" }).slice(0, 3) });
      await model.answer({ text: "Confir", isTruncated: true });
      let reply = await finish({ text: "med." });
      assert.deepEqual([reply.status, reply.text], ["done", "Findings.\n\nConfirmed."]);

      finish = await startRun(request);
      for (const text of ["a", "b", "c"]) await model.answer({ text, isTruncated: true });
      reply = await finish({ text: "d", isTruncated: true });
      assert.notEqual(reply.status, "done");
      assert.match(reply.text, /abcd/);
      assert.match(reply.text, /output token limit/);
      assert.doesNotMatch(reply.text, /API Error/);
    },

    async conversation() {
      logIn();
      await addAgent("helper", [], { ANTHROPIC_BASE_URL: model.url });
      let turn = driver.once("MARKER_user");
      await model.endTurn().then(() => turn);
      const { id } = await (await startRun({ to: "helper", text: "MARKER_agent" }))({ text: "Done." });
      const finish = await startRun({ reply_to: id, text: "MARKER_follow_up" });
      assert.deepEqual(await listMarkers(), ["MARKER_agent", "MARKER_follow_up"]);
      await finish({ text: "Done." });
      turn = driver.resume("Go on.");
      assert.deepEqual(await listMarkers(), ["MARKER_user"]);
      await model.endTurn().then(() => turn);
    },

    async account() {
      logIn();
      const credentials = [];
      const resetsAt = Math.floor(Date.now() / 1000) + 7200;
      // A plan's limit for the login, and an empty balance for the key.
      const { addr } = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ headers, method }) => {
        const key = headers.get("x-api-key");
        if (method === "POST") credentials.push(key ?? headers.get("authorization"));
        const error = { type: "invalid_request_error", message: "Your credit balance is too low to access the API." };
        if (key) return Response.json({ error }, { status: 400 });
        const limit = { "status": "rejected", "reset": resetsAt, "representative-claim": "five_hour" };
        return Response.json({ error: { type: "rate_limit_error", message: "Limit" } }, {
          status: 429,
          headers: Object.entries(limit).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, `${value}`]),
        });
      });
      const env = { ANTHROPIC_API_KEY: "dummy-key", ANTHROPIC_BASE_URL: `http://127.0.0.1:${addr.port}` };
      assert.match(await addAgent("helper", [], env), /your Claude subscription/);
      assert.match((await sendRequest(request)).text, /usage limit\. It resets at .* UTC/);
      assert.deepEqual(new Set(credentials.splice(0)), new Set(["Bearer dummy-login"]));
      assert.match(await addAgent("helper", ["--env", "ANTHROPIC_API_KEY"], env), /API key in ANTHROPIC_API_KEY/);
      assert.match((await sendRequest(request)).text, /has no credit left/);
      assert.deepEqual(new Set(credentials), new Set(["dummy-key"]));
    },
  };
  await CASES[Deno.args[0]](...Deno.args.slice(1));
});
