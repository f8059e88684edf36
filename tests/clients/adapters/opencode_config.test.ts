import assert from "node:assert/strict";
import {
  getOpencodeBillingAccount,
  listOpencodeProviderVariables,
} from "../../../lib/clients/adapters/opencode/config.ts";

function createClient(config, env, { version = "1.19.6", logins = [] } = {}) {
  const authList = logins.map((id) => ({ id, connections: [{ type: "credential" }] }));
  return {
    home: "/nonexistent",
    settingsDirectory: "/nonexistent/opencode",
    env: { ...env, OPENCODE_CONFIG_CONTENT: JSON.stringify(config) },
    readSetting: () => Object.fromEntries(logins.map((id) => [id, { type: "oauth" }])),
    runProgram: ([argument]) => Promise.resolve(argument === "--version" ? version : JSON.stringify(authList)),
  };
}

Deno.test("an opencode agent keeps the cloud variables of the configured provider only", () => {
  const env = { AWS_PROFILE: "work", AWS_SECRET_ACCESS_KEY: "dummy", AZURE_API_KEY: "dummy", GITHUB_TOKEN: "dummy" };
  const listKept = (config) => listOpencodeProviderVariables(createClient(config, env)).filter((name) => name in env);
  assert.deepEqual(listKept({ model: "amazon-bedrock/m" }), ["AWS_PROFILE", "AWS_SECRET_ACCESS_KEY"]);
  assert.deepEqual(listKept({ model: "anthropic/m" }), []);
});

Deno.test("an opencode agent keeps the variables that the configuration references", () => {
  const provider = { custom: { env: ["CUSTOM_TOKEN"], options: { apiKey: "{env:MY_KEY}" } } };
  const names = listOpencodeProviderVariables(createClient({ model: "my-host/m", provider }, {}));
  assert.deepEqual(names, ["MY_KEY", "CUSTOM_TOKEN", "MY_HOST_API_KEY"]);
});

Deno.test("an opencode login pays in place of a leftover key for the same provider", async () => {
  for (const version of ["1.19.6", "opencode v2.2.5"]) {
    const client = createClient({ model: "openai/m" }, { OPENAI_API_KEY: "dummy" }, { version, logins: ["openai"] });
    assert.deepEqual(await getOpencodeBillingAccount(client), {
      description: "your opencode login for openai",
      overridingVariables: ["OPENAI_API_KEY"],
    });
  }
});

Deno.test("without an opencode login the provider's key pays", async () => {
  assert.deepEqual(await getOpencodeBillingAccount(createClient({ model: "openai/m" }, { OPENAI_API_KEY: "dummy" })), {
    description: "the key in OPENAI_API_KEY",
    overridingVariables: [],
  });
});
