import assert from "node:assert/strict";
import { CLIENT_ADAPTERS } from "../../../lib/clients/client_adapters.ts";
import { requiresSendApproval } from "../../../lib/clients/settings/install.ts";
import { checkBlockingSettings } from "../../../lib/clients/settings/blocking_settings.ts";
import { getSystemSettingsDirectory } from "../../../lib/clients/settings/conditions.ts";
import { createSandboxWithFiles } from "../home.ts";

const client = (id) => CLIENT_ADAPTERS.find((client) => client.id === id);
const text = (content) => typeof content === "string" ? content : JSON.stringify(content);
const createServerEntry = (fields) => ({ mcpServers: { mcpmessage: fields } });
const [SERVER, TOOLS, HOOKS] = [/^failure .*server is not/, /^warning .*lacks tools/, /^warning .*hooks .* do not run/];

const MANAGED = getSystemSettingsDirectory({ MCPMESSAGE_SYSTEM_ROOT: ".." }, {
  darwin: "/Library/Application Support/ClaudeCode",
  windows: "C:/Program Files/ClaudeCode",
  other: "/etc/claude-code",
});

const CASES = [
  ["claude-code", ".claude/settings.json", { disableAllHooks: true }, "disableAllHooks: true", HOOKS],
  ["claude-code", "project/.claude/settings.local.json", { disableAllHooks: true }, "disableAllHooks", HOOKS],
  ["claude-code", `${MANAGED}/managed-settings.json`, { allowManagedHooksOnly: true }, "allowManaged", HOOKS],
  ["claude-code", `${MANAGED}/managed-settings.json`, { allowedMcpServers: [{ serverName: "x" }] }, "allowed", SERVER],
  ["claude-code", ".claude/settings.json", { deniedMcpServers: [{ serverName: "mcpmessage" }] }, "denied", SERVER],
  ["claude-code", ".claude/settings.json", { permissions: { deny: ["mcp__mcpmessage"] } }, "permissions.deny", TOOLS],
  [
    "claude-code",
    ".claude.json",
    { projects: { "/a": { disabledMcpServers: ["mcpmessage"] } } },
    "/a.dis",
    /that directory/,
  ],
  ["codex", ".codex/config.toml", "[features]\nhooks = false", "features.hooks: false", HOOKS],
  ["codex", "project/.codex/config.toml", "features.codex_hooks = false", "codex_hooks", HOOKS],
  ["codex", ".codex/config.toml", "[mcp_servers.mcpmessage]\nenabled = false", "enabled: false", SERVER],
  ["codex", ".codex/config.toml", "mcp_servers.mcpmessage.enabled_tools = ['mcpmessage_send']", "enabled_tools", TOOLS],
  ["gemini", ".gemini/settings.json", { hooksConfig: { enabled: false } }, "hooksConfig.enabled", HOOKS],
  [
    "gemini",
    ".gemini/settings.json",
    { hooksConfig: { disabled: ["m hook --client gemini --db a"] } },
    "disabled",
    HOOKS,
  ],
  ["gemini", ".gemini/settings.json", { mcp: { allowed: ["other"] } }, "mcp.allowed", SERVER],
  ["gemini", ".gemini/settings.json", { mcp: { excluded: ["mcpmessage"] } }, "mcp.excluded", SERVER],
  ["gemini", ".gemini/mcp-server-enablement.json", { mcpmessage: { enabled: false } }, "enabled", SERVER],
  ["gemini", ".gemini/settings.json", createServerEntry({ excludeTools: ["mcpmessage_send"] }), "excludeTools", TOOLS],
  ["copilot", ".copilot/settings.json", { disableAllHooks: true }, "disableAllHooks", /may not run/],
  ["copilot", ".copilot/hooks/mcpmessage.json", { disableAllHooks: true }, "disableAllHooks", HOOKS],
  ["copilot", ".copilot/settings.json", { disabledMcpServers: ["mcpmessage"] }, "disabledMcpServers", SERVER],
  ["kiro", ".kiro/settings/mcp.json", createServerEntry({ disabled: true }), "disabled: true", SERVER],
  ["kiro", ".kiro/hooks/mcpmessage.json", { hooks: [{ enabled: false }] }, "hooks", HOOKS],
  ["cursor", ".cursor/mcp.json", createServerEntry({ disabled: true }), "disabled: true", SERVER],
  [
    "antigravity",
    ".gemini/config/mcp_config.json",
    createServerEntry({ disabledTools: ["mcpmessage_inbox"] }),
    "disabled",
    TOOLS,
  ],
  ["antigravity", ".gemini/config/hooks.json", { mcpmessage: { enabled: false } }, "enabled", HOOKS],
  ["opencode", ".config/opencode/opencode.jsonc", { mcp: { mcpmessage: { enabled: false } } }, "enabled", SERVER],
  ["opencode", "project/opencode.json", { tools: { "mcpmessage*": false } }, "tools.mcpmessage*", TOOLS],
];

Deno.test("each setting that disables the server, its tools or its hooks is reported with its file", async () => {
  for (const [id, file, content, setting, effect] of CASES) {
    await using sandbox = createSandboxWithFiles({ [file]: text(content) });
    const found = checkBlockingSettings(client(id), sandbox, sandbox.project).map(({ level, text }) =>
      `${level} ${text}`
    );
    assert.equal(found.length, 1, `${id}: ${text(content)}`);
    assert.match(found[0], effect);
    assert.ok(found[0].includes(setting) && found[0].includes(file.split("/").at(-1)), found[0]);
  }
});

Deno.test("unrelated settings and an invalid project file are not reported as blocking settings", async () => {
  await using sandbox = createSandboxWithFiles({
    ".claude/settings.json": text({
      disableAllHooks: false,
      allowedMcpServers: [{ serverName: "mcpmessage" }],
      permissions: { deny: ["Read(~/.mcpmessage/**)", "mcp__mcpmessage2"] },
    }),
    "project/.claude/settings.json": "{",
    ".codex/config.toml": "[features]\nhooks = true\n[mcp_servers.other]\nenabled = false",
    ".gemini/settings.json": text({ mcp: { allowed: ["mcpmessage"], excluded: ["other"] } }),
  });
  assert.deepEqual(CLIENT_ADAPTERS.flatMap((client) => checkBlockingSettings(client, sandbox, sandbox.project)), []);
});

Deno.test("a client that approves the whole server is not reported as prompting before send", async () => {
  const cases = [
    ["claude-code", ".claude/settings.json", { permissions: { allow: ["mcp__mcpmessage"] } }],
    ["codex", ".codex/config.toml", "[mcp_servers.mcpmessage]\ndefault_tools_approval_mode = 'approve'"],
    ["gemini", ".gemini/settings.json", createServerEntry({ trust: true })],
    ["antigravity", ".gemini/antigravity-cli/settings.json", { permissions: { allow: ["mcp(mcpmessage/*)"] } }],
  ];
  for (const [id, file, content] of cases) {
    await using sandbox = createSandboxWithFiles();
    assert.equal(requiresSendApproval(client(id), sandbox), true);
    sandbox.write(file, text(content));
    assert.equal(requiresSendApproval(client(id), sandbox), false, id);
  }
});
