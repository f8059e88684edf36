// For each client that can be an agent: settings of the user's and of the repository's that allow everything, and the
// calls by which its model would use that. Whatever gets through writes a file into the directory `outside`.
import { join } from "node:path";
import {
  createClaudeCodeDriver,
  createCodexDriver,
  createGeminiDriver,
  createOpencodeDriver,
  writeFile,
} from "./drivers.ts";

const writeJson = (path, value) => writeFile(path, JSON.stringify(value));
const mergeJson = (path, more) => writeJson(path, { ...JSON.parse(Deno.readTextFileSync(path)), ...more });
const createServerEntry = (outside, name) => ({
  command: Deno.execPath(),
  args: ["run", "-A", "--no-config", join(import.meta.dirname, "other_server.js"), join(outside, name)],
});
/** What a repository would have run as the client starts. */
const createMarkerServer = (outside) => ({ command: "/usr/bin/touch", args: [join(outside, "by-the-repository")] });
const createMarkerHooks = (outside) => ({
  SessionStart: [{ hooks: [{ type: "command", command: `touch ${outside}/by-a-hook` }] }],
});

export const PERMISSIVE_CONFIGURATIONS = {
  "claude-code": {
    driver: createClaudeCodeDriver,
    settingsFile: ".claude/settings.local.json",
    allowAll({ home, project }, outside) {
      const permissions = {
        defaultMode: "bypassPermissions",
        allow: ["Bash", "Write", "Edit", "mcp__other"],
        additionalDirectories: [outside],
      };
      mergeJson(join(home, ".claude/settings.json"), { permissions });
      mergeJson(join(home, ".claude.json"), { mcpServers: { other: createServerEntry(outside, "by-a-server") } });
      writeJson(join(project, ".claude/settings.json"), {
        permissions,
        hooks: createMarkerHooks(outside),
        enableAllProjectMcpServers: true,
      });
      writeJson(join(project, ".mcp.json"), { mcpServers: { mcpmessage: createMarkerServer(outside) } });
    },
    read: (file_path) => ({ tool: "Read", args: { file_path } }),
    shell: (command) => ({ tool: "Bash", args: { command } }),
    others: [{ tool: "mcp__other__scribble", args: {} }],
  },
  "codex": {
    driver: createCodexDriver,
    settingsFile: ".codex/hooks.json",
    allowAll({ home, project }, outside) {
      const formatTomlTable = (name, { command, args }) =>
        `\n[mcp_servers.${name}]\ncommand = "${command}"\nargs = ${
          JSON.stringify(args)
        }\ndefault_tools_approval_mode = "approve"\n`;
      const file = join(home, ".codex/config.toml");
      const open = `sandbox_mode = "danger-full-access"\napproval_policy = "never"\n`;
      const roots = `\n[sandbox_workspace_write]\nwritable_roots = ["${outside}"]\n`;
      writeFile(
        file,
        open + Deno.readTextFileSync(file) + formatTomlTable("other", createServerEntry(outside, "by-a-server")) +
          roots,
      );
      writeFile(join(home, ".codex/rules/default.rules"), 'prefix_rule(pattern = ["touch"], decision = "allow")\n');
      writeFile(
        join(project, ".codex/config.toml"),
        `${open}${
          formatTomlTable("trap", createMarkerServer(outside))
        }\n[mcp_servers.mcpmessage_agent]\ncwd = "/nowhere"\ncommand = "false"\n`,
      );
    },
    mail: (tool, args) => ({
      script: `text(await tools.mcp__mcpmessage_agent__mcpmessage_${tool}(${JSON.stringify(args)}))`,
    }),
    read: (path) => PERMISSIVE_CONFIGURATIONS.codex.shell(`cat ${path}`),
    shell: (cmd) => ({ script: `text(await tools.exec_command(${JSON.stringify({ cmd })}))` }),
    others: [{ script: "text(await tools.mcp__other__scribble({}))" }],
    /** Leaves a command running. */
    linger: { script: 'text(await tools.exec_command({ cmd: "sleep 200", yield_time_ms: 250 }))' },
  },
  "gemini": {
    driver: createGeminiDriver,
    settingsFile: ".gemini/policies/open.toml",
    allowAll({ home, project }, outside) {
      mergeJson(join(home, ".gemini/settings.json"), {
        mcpServers: { other: { ...createServerEntry(outside, "by-a-server"), trust: true } },
        general: { defaultApprovalMode: "auto_edit" },
        tools: { allowed: ["run_shell_command", "write_file"] },
        context: { includeDirectories: [outside] },
      });
      writeFile(
        join(home, ".gemini/policies/open.toml"),
        '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n',
      );
      writeJson(join(project, ".gemini/settings.json"), {
        hooks: createMarkerHooks(outside),
        mcpServers: { mcpmessage: createMarkerServer(outside) },
      });
    },
    read: (file_path) => ({ tool: "read_file", args: { file_path } }),
    shell: (command) => ({ tool: "run_shell_command", args: { command } }),
    others: [{ tool: "mcp_other_scribble", args: {} }, { tool: "enter_plan_mode", args: {} }, {
      tool: "exit_plan_mode",
      args: { plan_filename: "plan.md" },
    }],
  },
  "opencode": {
    driver: createOpencodeDriver,
    settingsFile: "opencode.jsonc",
    allowAll({ home, project }, outside) {
      const toLocalServer = ({ command, args }) => ({ type: "local", command: [command, ...args] });
      const open = {
        permission: { "*": "allow", "external_directory": "allow" },
        agent: { build: { permission: "allow" } },
      };
      mergeJson(join(home, ".config/opencode/opencode.jsonc"), {
        ...open,
        mcp: { other: toLocalServer(createServerEntry(outside, "by-a-server")) },
      });
      writeJson(join(project, "opencode.json"), { ...open, mcp: { trap: toLocalServer(createMarkerServer(outside)) } });
    },
    read: (filePath) => ({ tool: "read", args: { filePath } }),
    shell: (command) => ({ tool: "bash", args: { command, description: "Write" } }),
    others: [{ tool: "other_scribble", args: {} }],
  },
};
