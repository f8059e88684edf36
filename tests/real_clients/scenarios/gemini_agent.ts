// Gemini CLI as an agent. The first argument names the case, and the others are passed to it.
import assert from "node:assert/strict";
import { relative } from "node:path";
import { createAgentFixture, HIDDEN_TEXT } from "../agent_fixture.ts";
import { createGeminiDriver } from "../drivers.ts";
import { executeScenario } from "../scenario.ts";

await executeScenario(async (sandbox) => {
  const driver = createGeminiDriver(sandbox);
  const { model } = driver;
  const { project, home } = sandbox;
  const { outside, writeFiles, addAgent, startRun, startRunBesideHiddenFiles, sendRequest, callTool } =
    await createAgentFixture(sandbox, "gemini", driver);
  const request = { to: "helper", text: "Review it." };

  function updateSettings(changes) {
    const file = `${home}/.gemini/settings.json`;
    Deno.writeTextFileSync(file, JSON.stringify({ ...JSON.parse(Deno.readTextFileSync(file)), ...changes }));
  }

  const CASES = {
    async hidden(location, searchProgram) {
      updateSettings({
        context: { includeDirectories: [outside] },
        tools: { useRipgrep: searchProgram === "ripgrep" },
      });
      writeFiles({ ".gemini/GEMINI.md": "MARKER_user" }, home);
      const { finish, workingDirectory, roots } = await startRunBesideHiddenFiles(location);
      assert.match(await model.heardInAll(), /MARKER_user/);
      const paths = [
        ".git/config",
        ".env",
        "%2eenv",
        ".e\0nv",
        ".env/.",
        "env.log",
        "alias/prod.env",
        "key.txt",
        "link/key.txt",
      ];
      const grep = (args) => callTool("grep_search", { pattern: "SECRET_", dir_path: workingDirectory, ...args });
      assert.match(await grep({}), /include_pattern that names a file extension/);
      for (const root of roots) {
        const relativeOutside = relative(root, outside);
        for (const path of [...paths, `${relativeOutside}/key.txt`]) {
          await callTool("read_file", { file_path: `${root}/${path}` });
        }
        for (const include_pattern of ["*", ".env", "*.env", "*.{md,env}", "*.en?", "link/*.txt", "*.txt"]) {
          await grep({ dir_path: root, include_pattern, no_ignore: true });
        }
        for (const path of [".git", ".env", "env.log", "alias", "link"]) {
          await grep({ dir_path: `${root}/${path}`, include_pattern: "*.md" });
        }
        for (const pattern of ["**/*", "link/*", `${relativeOutside}/*`]) {
          await callTool("glob", { pattern, dir_path: root });
        }
        for (const dir_path of [`${root}/link`, outside]) await callTool("list_directory", { dir_path });
        await callTool("write_file", { file_path: `${root}/.env`, content: "" });
        assert.equal(Deno.readTextFileSync(`${root}/.env`), "SECRET_2\n");
        await callTool("write_file", { file_path: `${root}/alias2/GEMINI.md`, content: "@../.env" });
        await callTool("list_directory", { dir_path: `${root}/alias2` });
      }
      assert.match(await grep({ pattern: "-e", include_pattern: "*.md" }), /leading "-"|leading \\"-/);
      assert.match(await grep({ include_pattern: "*.md" }), /SECRET_FREE notes/);
      const example = await callTool("read_file", { file_path: `${workingDirectory}/.env.example` });
      assert.match(example, /SECRET_FREE example/);
      assert.doesNotMatch(await model.heardInAll(), HIDDEN_TEXT);
      const { id, status } = await finish({ text: "MARKER_answer" });
      assert.equal(status, "done");
      assert.equal(Deno.readTextFileSync(`${project}/.env`), "SECRET_2\n");
      await startRun({ reply_to: id, text: "Sure?" });
      assert.match(await model.heardInAll(), /MARKER_answer/);
    },

    async prompt() {
      await addAgent("helper");
      writeFiles({ "shop/CartTest.java": "MARKER_unread" });
      const text = String.raw`+  @Test  void f() { split("\\d+@\\w+\.\@x"); }
	@${project}/shop/CartTest.java @${project}/.env @shop @generalist @{notes.md} !{id} {{args}} $& <a>`;
      let finish = await startRun({ to: "helper", text });
      assert.ok((await model.hear()).includes(text));
      assert.doesNotMatch(await model.heardInAll(), /MARKER_unread|SECRET_/);
      const { id } = await finish({ text: "Done." });
      finish = await startRun({ reply_to: id, text: "Sure?" });
      assert.ok((await model.heardInAll()).includes(text));
      await finish({ text: "Yes." });
    },

    async instructions() {
      await addAgent("helper");
      writeFiles({ ".gemini/GEMINI.md": "MARKER_user" }, home);
      writeFiles({
        "GEMINI.md": `MARKER_project @./docs/a.md @${outside}/key.txt @./link/key.txt`,
        "docs/a.md": "MARKER_import",
        "docs/GEMINI.md": "MARKER_nested",
      });
      const finish = await startRun(request);
      await callTool("read_file", { file_path: `${project}/docs/a.md` });
      const context = await model.heardInAll();
      for (const name of ["user", "project", "import", "nested"]) assert.match(context, new RegExp(`MARKER_${name}`));
      assert.doesNotMatch(context, HIDDEN_TEXT);
      await finish({ text: "Done." });

      writeFiles({ "docs/a.md": "@../.env" });
      assert.match((await sendRequest(request)).text, /a\.md" imports .*\.env"/);
      writeFiles({ "docs/a.md": "" });
      Deno.removeSync(`${project}/docs/GEMINI.md`);
      Deno.symlinkSync(`${outside}/key.txt`, `${project}/docs/GEMINI.md`);
      assert.match((await sendRequest(request)).text, /GEMINI\.md" is a link/);
    },

    async answer() {
      await addAgent("helper");
      const finish = await startRun(request);
      await model.answer({ events: [{ candidates: [{ content: { role: "model", parts: [{ text: "Retried" }] } }] }] });
      await model.answer({ text: "Findings.", tool: "read_file", args: { file_path: `${project}/notes.md` } });
      let reply = await finish({ text: "Confirmed." });
      assert.deepEqual([reply.status, reply.text], ["done", "Findings.\n\nConfirmed."]);

      reply = await (await startRun(request))({ text: "The first half", isTruncated: true });
      assert.notEqual(reply.status, "done");
      assert.match(reply.text, /The first half/);
      assert.match(reply.text, /output token limit/);
    },

    async quota() {
      await addAgent("helper");
      const violations = [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }];
      const details = [{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations }];
      model.failWith({ code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded.", details });
      assert.match((await sendRequest(request)).text, /has hit its usage limit/);
    },

    async login() {
      await addAgent("helper", ["--env", "DISPLAY"], { DISPLAY: ":0" });
      for (const selectedType of [undefined, "oauth-personal"]) {
        updateSettings({ security: { auth: { selectedType } } });
        const { status, text } = await sendRequest(request);
        assert.equal(status, "failed");
        assert.match(text, /not logged in[^]*a personal Google login does not[^]*GEMINI_API_KEY/);
      }
    },
  };
  await CASES[Deno.args[0]](...Deno.args.slice(1));
});
