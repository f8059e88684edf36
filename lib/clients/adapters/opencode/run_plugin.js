// Loaded by opencode 1 and 2 for one agent run, with `policy.json` beside it (`RunPolicy` in run_adapter.ts).
// opencode's own rules compare path strings and do not apply to search results, so this plugin checks real paths.
// It also grants the agent's permissions: if it does not load, the agent has no tools.
import { existsSync, lstatSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

const SEARCH_TOOLS = ["grep", "glob"];
const EDIT_TOOLS = ["edit", "write"];
const PATCH_TOOLS = ["apply_patch", "patch"];
/** opencode prints its last events after the session becomes idle, and normally exits within this delay. */
const IDLE_REPORT_DELAY_MS = 5_000;
const SERVER_START_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 100;

function readPolicy() {
  return JSON.parse(readFileSync(new URL("policy.json", import.meta.url), "utf8"));
}

/** Writes a `PluginReport` (output_parser.ts) to stderr. */
function sendReport(report) {
  process.stderr.write(`mcpmessage-report ${JSON.stringify(report)}\n`);
}

function scheduleIdleReport() {
  setTimeout(sendReport, IDLE_REPORT_DELAY_MS, { type: "idle" }).unref();
}

function isInside(path, directory) {
  const relativePath = relative(directory, path);
  return relativePath.split(sep)[0] !== ".." && !isAbsolute(relativePath);
}

/**
 * Normalizes `name`, so that names that a file system or opencode 2's `read` tool treats as equivalent compare equal.
 */
function foldName(name) {
  return name.normalize("NFKC").toLowerCase().replace(/[\u2018\u2019]/g, "'");
}

function isInsideAny(path, parents) {
  return parents.some((parent) => isInside(foldName(path), foldName(parent)));
}

/** Resolves the links in `path`, whose last segments may not exist. Returns undefined for a dangling link. */
function resolveLinks(path) {
  if (existsSync(path)) return realpathSync.native(path);
  if (dirname(path) === path || lstatSync(path, { throwIfNoEntry: false })) return undefined;
  const parent = resolveLinks(dirname(path));
  return parent && join(parent, basename(path));
}

function isReadable(policy, path) {
  const target = resolveLinks(path);
  return target !== undefined && isInside(target, policy.directory) && !isInsideAny(target, policy.unreadablePaths);
}

/** Returns the real path for `input`. Throws if the run may not read it. */
function requireReadablePath(policy, input) {
  const path = resolve(policy.directory, input);
  if (!/^~([\\/]|$)/.test(input) && isReadable(policy, path)) return resolveLinks(path);
  throw new Error(`Access denied: ${input} is a credential file or resolves outside the working directory.`);
}

/** Returns the instruction file of each directory from `path` up to, but excluding, the working directory. */
function listNestedInstructions(policy, path) {
  if (path === policy.directory || !isInside(path, policy.directory)) return [];
  const file = policy.instructionNames.map((name) => join(path, name)).find((candidate) => existsSync(candidate));
  return [...listNestedInstructions(policy, dirname(path)), ...file ? [file] : []];
}

/** The `read` tool of opencode 2 also sends the model the nested instruction files, following links. */
function checkNestedInstructions(policy, path) {
  const denied = listNestedInstructions(policy, path).find((file) => !isReadable(policy, file));
  if (denied) throw new Error(`Access denied: reading here would load ${denied}, a link to a denied file. Use grep.`);
}

/**
 * After a `read`, opencode 2 appends the working directory's own AGENTS.md to the conversation if it is a link.
 * Removes that text from the `messages` of a model request if the link's target is denied.
 */
function removeDeniedInstructions(policy, messages) {
  const file = join(policy.directory, "AGENTS.md");
  if (!existsSync(file) || isReadable(policy, file)) return;
  const header = `Instructions from: ${resolveLinks(file)}\n`;
  const truncatePart = (part) =>
    part.text?.includes(header) ? { ...part, text: part.text.split(header)[0] || "No further instructions." } : part;
  for (const message of messages.filter(({ role }) => role === "user")) {
    message.content.splice(0, Infinity, ...message.content.map(truncatePart));
  }
}

/** Returns false only if the ripgrep glob `include` cannot match any of `unreadablePaths`. */
function mayIncludeUnreadable({ directory, unreadablePaths }, include) {
  const paths = unreadablePaths.filter((path) => isInside(path, directory) && existsSync(path));
  if (paths.length === 0) return false;
  if (!/^[\w.*/{},@-]+$/.test(include) || paths.some((path) => lstatSync(path).isDirectory())) return true;
  const syntax = { "**/": "*", ".": "\\.", "{": "(?:", "}": ")", ",": "|" };
  const source = include.replace(/\*\*\/|[.{},]/g, (token) => syntax[token]).replace(/\*+/g, ".*");
  return paths.some((path) => new RegExp(`(?:${source})$`, "is").test(path.replaceAll(sep, "/")));
}

/** Returns the `include` glob for a `grep` call. ripgrep lets that glob override .gitignore. */
function restrictInclude(policy, { include, path: searchPath }) {
  if (include && mayIncludeUnreadable(policy, include)) {
    throw new Error(
      `Access denied: include "${include}" can match a credential file. Omit it, or use one like "*.ts".`,
    );
  }
  // Excluding the name "config" for .git/config would skip project files too.
  const getExcludedName = (path) => relative(searchPath, path).split(sep).includes(".git") ? ".git" : basename(path);
  const names = policy.unreadablePaths.filter((path) => isInside(path, policy.directory))
    .map((path) => getExcludedName(path).replace(/[^\w.-]+/g, "*"));
  return include || (names.length > 0 ? `!{${[...new Set(names)]}}` : undefined);
}

/** Returns the real path for `input`. Throws if the run may not write it. */
function requireWritablePath(policy, input) {
  const path = requireReadablePath(policy, input);
  const isGuarded = (candidate) =>
    isInsideAny(candidate, policy.unwritablePaths) ||
    foldName(relative(policy.directory, candidate)).split(sep).some((name) => policy.unwritableNames.includes(name));
  if (![path, resolve(policy.directory, input)].some(isGuarded)) return path;
  throw new Error(`Access denied: an agent may not change ${input}.`);
}

function restrictPatchLine(policy, line) {
  const [, header, path] = /^(\*\*\* (?:(?:Add|Update|Delete) File|Move to):)(.*)$/s.exec(line.trim()) ?? [];
  if (!header) return line;
  const target = requireWritablePath(policy, path.trim());
  // An indented line may be file content, which must stay unchanged. opencode 2 also accepts it as a header.
  return line.startsWith(header) ? `${header} ${target}` : line;
}

/** Throws if `policy` denies the call. Otherwise replaces each path in `args` with the real path that was checked. */
export function restrictToolCall(policy, tool, args) {
  if (PATCH_TOOLS.includes(tool)) {
    args.patchText = args.patchText.split("\n").map((line) => restrictPatchLine(policy, line)).join("\n");
  } else if (SEARCH_TOOLS.includes(tool)) {
    args.path = requireReadablePath(policy, args.path ?? ".");
    const include = tool === "grep" && restrictInclude(policy, args);
    if (include) args.include = include;
  } else if (tool === "read" || EDIT_TOOLS.includes(tool)) {
    const requirePath = tool === "read" ? requireReadablePath : requireWritablePath;
    const pathKeys = ["filePath", "path"].filter((key) => args[key] !== undefined);
    if (pathKeys.length === 0) throw new Error(`The ${tool} call has no file path.`);
    for (const key of pathKeys) args[key] = requirePath(policy, args[key]);
  }
}

/** The entry point for opencode 1, which runs in a private `directory`. */
function createHooks({ directory }) {
  const policy = readPolicy();
  const loadedInstructions = new Set();
  // The retry event contains only the provider's message, so the HTTP status is read from the response.
  let status;
  const originalFetch = globalThis.fetch;
  globalThis.fetch = Object.assign(async (...args) => {
    const response = await originalFetch(...args);
    if (response.status === 429 || response.status >= 500) status = response.status;
    return response;
  }, originalFetch);

  return {
    config(config) {
      const permission = { ...policy.permission, external_directory: { [join(policy.directory, "*")]: "allow" } };
      config.agent[policy.agent] = { mode: "primary", permission };
      config.mcp = { [policy.serverName]: { ...policy.server, timeout: policy.timeoutMs } };
      sendReport({ type: "loaded" });
    },
    "tool.execute.before": ({ tool }, { args }) => restrictToolCall(policy, tool, args),
    "tool.execute.after"({ tool, args }, result) {
      for (const file of tool === "read" ? listNestedInstructions(policy, args.filePath) : []) {
        if (loadedInstructions.has(file) || !isReadable(policy, file)) continue;
        loadedInstructions.add(file);
        result.output += `\n\nInstructions from: ${file}\n${readFileSync(file, "utf8")}`;
      }
    },
    "experimental.chat.system.transform"(_request, { system }) {
      system.forEach((text, index) => system[index] = text.replaceAll(directory, () => policy.directory));
    },
    event({ event: { type, properties } }) {
      if (type === "session.idle") scheduleIdleReport();
      if (type === "message.updated" && properties.info.summary === true) {
        sendReport({ type: "summary", messageId: properties.info.id });
      }
      if (type !== "session.status" || properties.status.type !== "retry") return;
      const { message, next } = properties.status;
      sendReport({ type: "retry", error: { message, status }, delayMs: next - Date.now(), retryAt: next });
      status = undefined;
    },
  };
}

/**
 * Waits for the mail tools, because opencode 2 otherwise sends its first model request before the mail server starts.
 */
async function waitForMailTools(policy, tool) {
  const deadline = Date.now() + SERVER_START_TIMEOUT_MS;
  while (!(await tool.list()).some(({ id }) => id.startsWith(`${policy.serverName}_`))) {
    if (Date.now() > deadline) throw new Error(`The mail server did not start within ${SERVER_START_TIMEOUT_MS} ms.`);
    await sleep(POLL_INTERVAL_MS);
  }
}

/** The entry point for opencode 2. */
async function registerHooks({ event, mcp, session, tool }) {
  const policy = readPolicy();
  await tool.hook("execute.before", ({ tool: name, input }) => {
    restrictToolCall(policy, name, input);
    if (name === "read") checkNestedInstructions(policy, input.path);
  });
  await mcp.transform((servers) => {
    for (const [name] of servers.list()) servers.remove(name);
    const timeout = { startup: SERVER_START_TIMEOUT_MS, execution: policy.timeoutMs };
    servers.set(policy.serverName, { ...policy.server, codemode: false, timeout });
  });
  const permissions = Object.entries(policy.permission).flatMap(([action, rules]) =>
    Object.entries(typeof rules === "string" ? { "*": rules } : rules)
      .map(([resource, effect]) => ({ action, resource, effect }))
  );
  await session.hook("prompt", async ({ sessionID }) => {
    // `run --session` creates a missing session, which would have none of the conversation's messages.
    const { parentID, time } = await session.get({ sessionID });
    if (!parentID && time.created >= policy.launchedAt) {
      await session.remove({ sessionID });
      throw new Error("Session not found");
    }
    // A session's rules take precedence over those of every configuration file.
    await session.update({ sessionID, permissions });
    await waitForMailTools(policy, tool);
    sendReport({ type: "loaded" });
  });
  for (const request of ["context", "compaction", "generate", "title"]) {
    await session.hook(request, ({ messages }) => removeDeniedInstructions(policy, messages));
  }
  await session.hook("retry", ({ error, decision: { retry, delay } }) => {
    if (retry) sendReport({ type: "retry", error, delayMs: delay, retryAt: Date.now() + delay });
  });
  (async () => {
    for await (const { type } of event.subscribe()) {
      if (/^session\.execution\.(succeeded|failed)$/.test(type)) scheduleIdleReport();
    }
  })().catch(() => {});
}

export default { id: "mcpmessage-run", server: createHooks, setup: registerHooks };
