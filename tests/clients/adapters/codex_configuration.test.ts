import assert from "node:assert/strict";
import { dirname, join, relative } from "node:path";
import { getCodexBillingAccount, listCodexProviderVariables } from "../../../lib/clients/adapters/codex/account.ts";
import { formatSandboxProblem } from "../../../lib/clients/adapters/codex/sandbox.ts";
import { findToolchain } from "../../../lib/clients/adapters/common/toolchain.ts";
import { createSandbox } from "../../support/sandbox.ts";

const CHATGPT_LOGIN = { auth_mode: "chatgpt", tokens: {} };

function createClient({ config = {}, auth, env = {} }) {
  const readSetting = (file, path) => path.reduce((value, key) => value?.[key], file.endsWith(".toml") ? config : auth);
  return { env, settingsDirectory: "/codex", readSetting, runProgram: () => Promise.resolve("") };
}

Deno.test("a Codex login pays unless --env names a key that Codex prefers", async () => {
  const env = { CODEX_API_KEY: "dummy", OPENAI_API_KEY: "dummy" };
  const client = createClient({ auth: CHATGPT_LOGIN, env });
  const account = await getCodexBillingAccount(client, []);
  assert.equal(account.description, "your ChatGPT subscription");
  assert.ok(account.overridingVariables.includes("CODEX_API_KEY"));
  assert.match((await getCodexBillingAccount(client, ["CODEX_API_KEY"])).description, /key in CODEX_API_KEY/);
  assert.equal((await getCodexBillingAccount(client, ["OPENAI_API_KEY"])).description, "your ChatGPT subscription");
  const keyringClient = createClient({ config: { cli_auth_credentials_store: "keyring" }, env });
  assert.match((await getCodexBillingAccount(keyringClient, [])).description, /keyring/);
});

Deno.test("without a login, or with a custom provider, the key pays and is kept", async () => {
  const config = { model_provider: "proxy", model_providers: { proxy: { env_key: "OPENAI_API_KEY" } } };
  const cases = [
    [{ env: { CODEX_API_KEY: "dummy" } }, /key in CODEX_API_KEY/],
    [{ config, auth: CHATGPT_LOGIN }, /"proxy", with the key in OPENAI_API_KEY/],
    [{}, /not logged in/],
  ];
  for (const [settings, expected] of cases) {
    const { description, overridingVariables } = await getCodexBillingAccount(createClient(settings), []);
    assert.match(description, expected);
    assert.deepEqual(overridingVariables, []);
  }
});

Deno.test("only the variables of Codex's selected provider are kept", () => {
  const env = { AWS_PROFILE: "a", AWS_SESSION_TOKEN: "b", AZURE_TENANT_ID: "c", GITHUB_TOKEN: "d" };
  const model_providers = { azure: { env_key: "MY_KEY", env_http_headers: { "X-Team": "TEAM" } } };
  const listNames = (model_provider) =>
    listCodexProviderVariables(createClient({ config: { model_provider, model_providers }, env }));
  assert.deepEqual(listNames("azure"), ["MY_KEY", "TEAM", "AZURE_TENANT_ID"]);
  assert.deepEqual(listNames("amazon-bedrock"), ["AWS_PROFILE", "AWS_SESSION_TOKEN"]);
  assert.deepEqual(listNames(undefined), []);
});

Deno.test("the remedy for a sandbox error follows from its cause", () => {
  assert.match(formatSandboxProblem("bwrap: setting up uid map: Permission denied"), /AppArmor/);
  const windowsCause = "deny-read overrides require the elevated Windows sandbox backend";
  assert.match(formatSandboxProblem(windowsCause), /sandbox = "elevated" under \[windows\]/);
  assert.doesNotMatch(formatSandboxProblem("disk full"), /AppArmor|elevated/);
});

Deno.test("the toolchain has programs and their libraries, and none of the data beside them", {
  ignore: Deno.build.os === "windows",
}, async () => {
  await using sandbox = createSandbox();
  const { home, project } = sandbox;
  const files = [
    ...["brew/Cellar/node/26/bin/node", "brew/etc/openssl@3/openssl.cnf", "brew/etc/npmrc", "brew/var/db"],
    ...[".pyenv/shims/python", ".pyenv/versions/3/bin/python", ".cargo/bin/rustup", ".cargo/credentials.toml"],
    ...[".rustup/settings.toml", ".local/bin/tool", ".local/share/keyring", "go/bin/gopls", "go/src/other/.env"],
    ...["bin/script", "lib/private", "project/bin/script", ".ssh/id_rsa"],
  ];
  for (const file of files) {
    Deno.mkdirSync(dirname(join(home, file)), { recursive: true });
    Deno.writeTextFileSync(join(home, file), "", { mode: file.includes("bin/") ? 0o755 : 0o600 });
  }
  Deno.mkdirSync(join(home, "brew/bin"));
  Deno.symlinkSync("../Cellar/node/26/bin/node", join(home, "brew/bin/node"));
  Deno.symlinkSync("../.ssh", join(project, "lib"));
  const directories = ["brew/bin", ".pyenv/shims", ".cargo/bin", ".local/bin", "go/bin", "bin", "project/bin", "."];
  const { readablePaths } = findToolchain(directories.map((path) => join(home, path)), home, project);
  assert.deepEqual(readablePaths.map((path) => relative(home, path)).sort(), [
    ...[".cargo/bin", ".local/bin", ".pyenv/shims", ".pyenv/versions", ".rustup", "bin"],
    ...["brew/Cellar", "brew/bin", "brew/etc/openssl@3/openssl.cnf", "go/bin"],
  ]);
});
