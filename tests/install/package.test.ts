// Each way to install in docs/install.md, followed by what a new user does with the command.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { connectStdioServer } from "../../lib/mcp/client.ts";
import { VERSION } from "../../lib/version.ts";
import { createTextResponse, createToolUseResponse, startMockMessagesApi } from "../ask/messages_api.ts";
import { collectLines } from "../support/lines.ts";
import { approveWithChatToken, connectOAuthClient } from "../support/oauth.ts";
import { createSandbox, PROJECT_ROOT } from "../support/sandbox.ts";
import { createConditionalTest, findProgramPath } from "../support/platform.ts";
import { withTimeout } from "../support/timeouts.ts";
import { createCleanCheckout, runBuildTool, runCheckedProgram, runProgram } from "./programs.ts";

/** Each installs into `prefix` and returns what it adds to the command's environment. */
const WAYS = {
  async "from the built package"(checkout, prefix) {
    await runBuildTool(["deno", "task", "build"], checkout);
    await runBuildTool(["npm", "install", "-g", "--prefix", prefix, "./dist/mcpmessage.tgz"], checkout);
    const notices = await Deno.readTextFile(join(prefix, "lib/node_modules/mcpmessage/THIRD_PARTY_NOTICES.txt"));
    for (const name of ["@modelcontextprotocol/sdk", "@jsonquerylang/jsonquery", "hono", "zod"]) {
      assert.match(notices, new RegExp(`^${name} \\d.*\\n\\n[^]{0,200}Copyright`, "m"));
    }
    // For a library that calls `require`, the bundler has every command load node:module, which doubles a hook's time.
    const required = await runProgram(["grep", "-rl", "--include=*.js", "createRequire", "dist/package"], {
      cwd: checkout,
    });
    assert.equal(required.stdout, "");
    await Deno.remove(checkout, { recursive: true });
    return { DENO_DIR: join(prefix, "empty-cache") };
  },

  async "from a git URL"(checkout, prefix) {
    await runBuildTool(["git", "init", "-q"], checkout);
    await runBuildTool(["git", "add", "."], checkout);
    await runBuildTool(
      ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "All"],
      checkout,
    );
    // With no Deno on the PATH, unless it shares a directory with npm.
    const PATH = Deno.env.get("PATH").split(":").filter((directory) => directory !== dirname(Deno.execPath())).join(
      ":",
    );
    const command = ["npm", "install", "-g", "--prefix", prefix, `git+${pathToFileURL(checkout)}`];
    const options = { cwd: dirname(checkout), env: { PATH } };
    assert.match((await runProgram(command, options)).stderr, /Run the same command with --install-links/);
    await runCheckedProgram([...command, "--install-links"], options);
    await Deno.remove(checkout, { recursive: true });
    return { DENO_DIR: join(prefix, "empty-cache") };
  },

  async "with deno install"(checkout, prefix) {
    const command = ["deno", "install", "-g", "-A", "--config", "deno.json", "--name", "mcpmessage", "main.ts"];
    const DENO_DIR = join(prefix, "cache");
    for (const step of [["deno", "install"], command.toSpliced(2, 0, "--root", prefix)]) {
      await runBuildTool(["env", `DENO_DIR=${DENO_DIR}`, ...step], checkout);
    }
    return { DENO_DIR };
  },
};

for (const [way, install] of Object.entries(WAYS)) {
  createConditionalTest("POSIX")(`installed ${way}, mcpmessage`, async (test) => {
    await using sandbox = createSandbox();
    const prefix = join(sandbox.root, "my programs");
    // Once installed it must need no download.
    const proxy = Deno.serve(
      { hostname: "127.0.0.1", port: 0, onListen() {} },
      () => new Response("", { status: 403 }),
    );
    sandbox.defer(() => proxy.shutdown());
    const HTTPS_PROXY = `http://127.0.0.1:${proxy.addr.port}`;
    const env = { ...sandbox.env, HTTPS_PROXY, ...await install(createCleanCheckout(sandbox.root), prefix) };
    const program = join(prefix, "bin", "mcpmessage");
    const options = { cwd: sandbox.project, clearEnv: true, env };
    const run = (...args) => runCheckedProgram([program, ...args], options);
    // As on an older macOS, where it has no -f.
    const readlink = `#!/bin/sh\ncase $1 in -*) exit 1 ;; esac\nexec ${findProgramPath("readlink")} "$1"\n`;
    await Deno.writeTextFile(join(sandbox.root, "bin", "readlink"), readlink, { mode: 0o755 });
    // A user's project has settings of its own, which must make no difference.
    await Deno.writeTextFile(join(sandbox.project, "deno.json"), "{ broken");
    await Deno.writeTextFile(join(sandbox.project, "package.json"), '{ "dependencies": { "zod": "1.0.0" } }');

    async function connectChat(name, command = [program]) {
      const server = await connectStdioServer({ command: [...command, "--output", "json"], env, cwd: sandbox.project });
      sandbox.defer(server.close);
      async function call(tool, args) {
        const { text, isError } = await server.callTool(`mcpmessage_${tool}`, args);
        assert.equal(isError, false, text);
        return JSON.parse(text);
      }
      await call("register_chat", { name });
      return call;
    }

    await test.step("exchanges mail and runs a query", async () => {
      assert.equal(await run("--version"), `mcpmessage ${VERSION}\n`);
      const [ana, bob] = [await connectChat("ana"), await connectChat("bob")];
      const { id } = await ana("send", { to: "bob", text: "the totals", data: [{ n: 0.1 }, { n: 0.2 }] });
      assert.deepEqual((await bob("inbox", { wait: 10 })).messages.map(({ text }) => text), ["the totals"]);
      assert.equal((await bob("read", { id, query: "map(.n) | sum()" })).value, 0.3);
      await Deno.writeTextFile(join(sandbox.project, "costs.csv"), "n\n0.1\n0.2\n");
      const table = await ana("send", { to: "bob", text: "a table", files: ["costs.csv"] });
      assert.equal((await bob("read", { id: table.id, query: "sum(.n)" })).value, 0.3);
      assert.match(await run("log"), /the totals/);
    });

    // A minifier has been seen to drop the disposal of a `using`, which alone releases the reserved memory here.
    await test.step("reads a large file more than once", async () => {
      const ana = await connectChat("reader");
      await Deno.writeTextFile(join(sandbox.project, "large.log"), `${"passed\n".repeat(1_300_000)}failed\n`);
      const { id } = await ana("send", { to: "reader", text: "a log", files: ["large.log"] });
      for (const lines of ["-1", "-2"]) assert.match(JSON.stringify(await ana("read", { id, lines })), /failed/);
    });

    await test.step("serves the dashboard from Deno's own process", async () => {
      const args = ["ui", "--port", "0", "--no-open"];
      await using child = new Deno.Command(program, { ...options, args, stdout: "piped", stderr: "null" }).spawn();
      const [link] = (await withTimeout(collectLines(child.stdout).find(/http:/), "the link")).match(/http:\S+/);
      const entry = await fetch(link, { redirect: "manual" });
      await entry.body?.cancel();
      const headers = { cookie: entry.headers.getSetCookie().map((cookie) => cookie.split(";")[0]).join("; ") };
      const page = await fetch(new URL("timeline", new URL(entry.headers.get("location"), link)), { headers });
      const html = await page.text();
      assert.match(html, /the totals/);
      const assets = [...html.matchAll(/<(?:script|link)\b[^>]*(?:src|href)="(\/[^"]+)"/g)].map(([, path]) => path);
      assert.notEqual(assets.length, 0);
      for (const path of assets) {
        const response = await fetch(new URL(path, link), { headers });
        assert.ok((await response.text()).length > 0 && response.ok, path);
      }
      assert.match(await runCheckedProgram(["ps", "-o", "comm=", "-p", `${child.pid}`]), /deno\n$/);
    });

    await test.step("signs a client in with OAuth", async () => {
      const { token } = JSON.parse(await run("token", "create", "web", "--json"));
      const args = ["--transport", "http", "--port", "0"];
      await using child = new Deno.Command(program, { ...options, args, stderr: "piped" }).spawn();
      const [url] = (await withTimeout(collectLines(child.stderr).find(/listening/), "the URL")).match(/http:\S+/);
      const call = await connectOAuthClient(sandbox, { url }, (page) => approveWithChatToken(page, token));
      assert.match(await call("register_chat", { name: "web" }), /web/);
    });

    await test.step("sets up a client with a command that works", async () => {
      await run("setup", "cursor");
      const { mcpServers } = JSON.parse(await Deno.readTextFile(join(sandbox.home, ".cursor", "mcp.json")));
      const [{ command, args }] = Object.values(mcpServers);
      assert.ok(!args.join(" ").includes(PROJECT_ROOT));
      const cursor = await connectChat("cursor", [command, ...args]);
      assert.deepEqual((await cursor("send", { to: "ana", text: "set up" })).to, ["ana"]);
      await run("doctor");
    });

    await test.step("answers a question about the example documents", async () => {
      const query = { document_id: "report.json", query: ".transactions | size()" };
      const { url, requests } = startMockMessagesApi(sandbox, [
        createToolUseResponse(["read_document", query]),
        createTextResponse("Many."),
      ]);
      const api = { ANTHROPIC_API_KEY: "test-key", ANTHROPIC_BASE_URL: url };
      assert.match(
        await runCheckedProgram([program, "ask", "How many?"], { ...options, env: { ...env, ...api } }),
        /^Many\./,
      );
      assert.match(requests[1].messages.at(-1).content[0].content, /\b420\b/);
      const { code, stderr } = await runProgram([program, "ask"], options);
      assert.equal(code, 2, stderr);
    });
  });
}
