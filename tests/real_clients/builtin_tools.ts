// Calls of each client's built-in tools, as its model would make them: listing a directory and writing a new file.
// `mayWrite` holds the options with which the client writes without prompting.
export const BUILTIN_TOOLS = {
  "claude-code": {
    mayWrite: ["--permission-mode", "acceptEdits"],
    write: (file_path) => ({ tool: "Write", args: { file_path, content: "new\n" } }),
  },
  "codex": {
    mayWrite: ["--sandbox", "workspace-write"],
    look: () => ({ script: 'text(await tools.exec_command({ cmd: "ls" }))' }),
    write(path) {
      const patch = `*** Begin Patch\n*** Add File: ${path}\n+new\n*** End Patch`;
      return { script: `text(await tools.apply_patch(${JSON.stringify(patch)}))` };
    },
  },
  "gemini": {
    mayWrite: ["--approval-mode", "auto_edit"],
    look: (dir_path) => ({ tool: "list_directory", args: { dir_path } }),
    write: (file_path) => ({ tool: "write_file", args: { file_path, content: "new\n" } }),
  },
  "opencode": {
    write: (filePath) => ({ tool: "write", args: { filePath, content: "new\n" } }),
  },
  "copilot": {
    mayWrite: ["--allow-tool", "write"],
    look: (path) => ({ tool: "view", args: { path } }),
    write: (path) => ({ tool: "create", args: { path, file_text: "new\n" } }),
  },
};
