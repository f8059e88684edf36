import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import { buildDesktopNotifierCommand } from "../../lib/notify/desktop.ts";
import { createConditionalTest, findProgramPath } from "../support/platform.ts";

const WORDS = `Ship it? "; $(touch x) 'é' 日本語 &amp; -u`;
const QUESTION = { id: 7, from: "backend", text: `${WORDS}\0\nmore`, request: true, others_waiting: 0 };

Deno.test("a message's text is never part of a script or command line, on any platform", () => {
  for (const os of ["darwin", "linux", "windows"]) {
    const { program, args } = buildDesktopNotifierCommand(os, QUESTION);
    const other = buildDesktopNotifierCommand(os, { ...QUESTION, text: "other words" });
    assert.deepEqual([program, args], [other.program, other.args], os);
  }
  assert.deepEqual(buildDesktopNotifierCommand("linux", { ...QUESTION, from: "-u" }).args.slice(1, 3), [
    "--",
    "-u needs you",
  ]);
});

Deno.test("a notification's title names the event", () => {
  const getTitle = (fields) =>
    buildDesktopNotifierCommand("darwin", { ...QUESTION, request: undefined, ...fields }).env.MCPMESSAGE_TITLE;
  assert.equal(getTitle({ others_waiting: 2 }), "Mail from backend (and 2 more)");
  assert.equal(getTitle({ status: "needs_input" }), "backend needs you");
  assert.equal(getTitle({ status: "failed" }), "backend: failed");
  assert.equal(getTitle({ status: "a label that a peer chose" }), "Mail from backend");
  assert.equal(getTitle({ status: "stalled" }), "A request is stalled");
});

Deno.test("the macOS script passes the text unchanged to stubs of its objects", () => {
  const { args, env } = buildDesktopNotifierCommand("darwin", QUESTION);
  const shown = [];
  runInNewContext(args.at(-1), {
    $: { NSProcessInfo: { processInfo: { environment: { objectForKey: (name) => ({ js: env[name] }) } } } },
    Application: {
      currentApplication: () => ({ displayNotification: (body, { withTitle }) => shown.push(withTitle, body) }),
    },
  });
  assert.deepEqual(shown, ["backend needs you", WORDS]);
});

createConditionalTest("pwsh")(
  "the script for Windows shows the words as they are, given stand-ins for its types",
  async () => {
    const { args, env } = buildDesktopNotifierCommand("windows", QUESTION);
    const stubs = `
    class Line { [string] $InnerText }
    class Toast {
      $Lines = [System.Collections.ArrayList] @([Line]::new(), [Line]::new())
      [object] GetElementsByTagName($name) { return $this.Lines }
    }
    class Notification { $Toast; Notification($toast) { $this.Toast = $toast } }
    class Manager {
      static [object] GetTemplateContent($name) { return [Toast]::new() }
      static [object] CreateToastNotifier($app) { return [Manager]::new() }
      Show($it) { [Console]::WriteLine((ConvertTo-Json -EscapeHandling EscapeNonAscii $it.Toast.Lines.InnerText)) }
    }`;
    const script = args.at(-1).replace(/\[Windows[\w.]+Manager.*?\]/, "[Manager]").replace(
      /\[Windows[\w.]+\]/,
      "[Notification]",
    );
    const home = await Deno.makeTempDir();
    const { stdout, stderr } = await new Deno.Command(findProgramPath("pwsh"), {
      args: [...args.slice(0, -1), `${stubs}\n${script}`],
      clearEnv: true,
      env: { ...env, HOME: home, POWERSHELL_TELEMETRY_OPTOUT: "1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1" },
    }).output().finally(() => Deno.remove(home, { recursive: true }));
    assert.equal(new TextDecoder().decode(stderr), "");
    assert.deepEqual(JSON.parse(new TextDecoder().decode(stdout)), ["backend needs you", WORDS]);
  },
);
