import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { createSandbox, PROJECT_ROOT } from "./support/sandbox.ts";
import { normalizeCommandPath } from "./support/platform.ts";

/** Outermost first. A module may import from its own layer and from inner layers. */
const RINGS = [
  ["main.ts"],
  ["cli"],
  ["http", "ask", "agents"],
  ["auth"],
  ["dashboard", "mcp", "clients", "notify"],
  ["tools"],
  ["operations"],
  ["mail", "data"],
  ["kv"],
  ["util", "shared"],
];

/** The modules that may import each of these packages. */
const OWNERS = {
  "@modelcontextprotocol/sdk": ["mcp"],
  "@anthropic-ai/sdk": ["ask"],
  "@jsonquerylang/jsonquery": ["data"],
  "@hono/mcp": ["auth"],
  "hono": ["http", "auth", "dashboard", "cli"],
  "esbuild": [],
  "fast-check": [],
  "gpt-tokenizer": [],
  "@toon-format/toon": [],
  "playwright-core": [],
};

const SOURCES = ["main.ts", ...readdirSync(join(PROJECT_ROOT, "lib"), { recursive: true }).map((name) => `lib/${name}`)]
  .filter((path) => /\.tsx?$/.test(path)).map(normalizeCommandPath);

const getModuleName = (path) => path === "main.ts" ? path : path.match(/^lib\/([^/]+)\//)?.[1] ?? "shared";
const getRingIndex = (path) => RINGS.findIndex((ring) => ring.includes(getModuleName(path)));
const getPackageName = (specifier) => specifier.replace(/^npm:\/?/, "").match(/^(@[^/]+\/)?[^/@]+/)[0];
const readSource = (path) => Deno.readTextFileSync(join(PROJECT_ROOT, path));

/** Runs Deno on a scratch module that resolves imports as the project does. */
async function runDenoOnSource(source, ...args) {
  await using sandbox = createSandbox();
  const file = join(sandbox.project, "module.ts");
  await Deno.writeTextFile(file, source);
  const { success, stdout, stderr } = await new Deno.Command(Deno.execPath(), {
    args: [...args, "--config", join(PROJECT_ROOT, "deno.json"), file],
    env: { NO_COLOR: "1" },
  }).output();
  return { success, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

/** Every import in the source, as Deno resolves it. `to` is a path in the project, and absent for a package. */
async function readImports() {
  const everything = SOURCES.map((path) => `import "${pathToFileURL(join(PROJECT_ROOT, path))}";`).join("\n");
  const { modules } = JSON.parse((await runDenoOnSource(everything, "info", "--json")).stdout);
  const toProjectPath = (url) =>
    url?.startsWith("file:") ? normalizeCommandPath(relative(PROJECT_ROOT, fileURLToPath(url))) : undefined;
  return modules.filter((module) => SOURCES.includes(toProjectPath(module.specifier))).flatMap((module) =>
    (module.dependencies ?? []).map(({ specifier, code, type, isDynamic }) => ({
      from: toProjectPath(module.specifier),
      to: toProjectPath((code ?? type).specifier),
      specifier,
      eager: Boolean(code) && !isDynamic,
    }))
  );
}

const IMPORTS = await readImports();

function assertNone(broken) {
  assert.deepEqual(IMPORTS.filter(broken).map(({ from, specifier }) => `${from} imports ${specifier}`), []);
}

/** Lists the files that these files import statically, transitively. */
function listStaticImports(...entries) {
  const loaded = new Set(entries);
  for (const path of loaded) {
    assert.ok(existsSync(join(PROJECT_ROOT, path)), `${path} does not exist`);
    for (const { from, to, eager } of IMPORTS) if (from === path && to && eager) loaded.add(to);
  }
  return loaded;
}

Deno.test("imports point inward", () => {
  assert.deepEqual(SOURCES.filter((path) => getRingIndex(path) < 0), []);
  assert.ok(IMPORTS.some(({ from, to }) => getModuleName(from) === "mail" && to?.startsWith("lib/kv/")));
  assertNone(({ from, to }) => to && getRingIndex(to) < getRingIndex(from));
});

Deno.test("lib has no import cycle, type imports and dynamic imports included", () => {
  const importsByFile = Map.groupBy(IMPORTS.filter(({ to }) => to), ({ from }) => from);
  const finished = new Set();
  function assertAcyclic(path, ancestors) {
    assert.ok(
      !ancestors.includes(path),
      `import cycle: ${[...ancestors.slice(ancestors.indexOf(path)), path].join(" > ")}`,
    );
    if (finished.has(path)) return;
    for (const { to } of importsByFile.get(path) ?? []) assertAcyclic(to, [...ancestors, path]);
    finished.add(path);
  }
  for (const path of SOURCES) assertAcyclic(path, []);
});

Deno.test("each layer of lib/mail imports only itself and the layers below it", () => {
  const layers = ["model", "storage", "services", "views", "commands", "migrations", "open_mailbox.ts", "backup"];
  const getLayerIndex = (path) => path?.startsWith("lib/mail/") ? layers.indexOf(path.split("/")[2]) : undefined;
  assert.deepEqual(SOURCES.filter((path) => getLayerIndex(path) === -1), []);
  assertNone(({ from, to }) => getLayerIndex(to) > getLayerIndex(from));
});

Deno.test("mail/model imports no store", () => {
  assertNone(({ from, to, eager }) => from.startsWith("lib/mail/model/") && eager && to?.startsWith("lib/kv/"));
});

Deno.test("only mail/model and the export format read the stored fields of a request", () => {
  const readsFields = /\.(states|pool|claimer|heldBy)\b|\brequest\??\.(job|needs)\b|\brequest: \{ (job|pool|states)/;
  const isAllowed = (path) => /^lib\/mail\/(model|backup\/kinds\/messages)\//.test(path);
  assert.deepEqual(SOURCES.filter((path) => !isAllowed(path) && readsFields.test(readSource(path))), []);
});

Deno.test("the source imports nothing from tests, scripts, JSR or a URL", () => {
  assertNone(({ to, specifier }) => to ? !/^(lib\/|deno\.json$)/.test(to) : /^(jsr|https?):/.test(specifier));
});

Deno.test("each large package is imported only by its own module, and no test package by the source", () => {
  assertNone(({ from, to, specifier }) =>
    !to && OWNERS[getPackageName(specifier)]?.includes(getModuleName(from)) === false
  );
});

Deno.test("only the store accesses Deno KV", () => {
  const users = SOURCES.filter((path) => /\bDeno\.(openKv\(|Kv|AtomicOperation)/.test(readSource(path)));
  assert.deepEqual([...new Set(users.map(getModuleName))], ["kv"]);
});

Deno.test("main.ts loads commands lazily", () => {
  const loaded = listStaticImports("main.ts");
  assertNone(({ from, to, specifier, eager }) =>
    loaded.has(from) && eager &&
    (to ? !["cli", "util", "shared"].includes(getModuleName(to)) : !specifier.startsWith("node:"))
  );
  assert.deepEqual([...loaded].filter((path) => /^export const command\b/m.test(readSource(path))), []);
});

Deno.test("a stdio chat loads neither Hono, the Anthropic SDK nor the query engine, and a hook no MCP either", () => {
  const heavy = ["hono", "@hono/mcp", "@anthropic-ai/sdk", "@jsonquerylang/jsonquery"];
  for (
    const [loaded, unwanted] of [
      [listStaticImports("lib/cli/commands/serve.ts", "lib/cli/server/stdio.ts"), heavy],
      [listStaticImports("lib/cli/commands/hook.ts", "lib/cli/hook_report.ts"), [
        ...heavy,
        "@modelcontextprotocol/sdk",
      ]],
    ]
  ) {
    assertNone(({ from, to, specifier, eager }) =>
      loaded.has(from) && eager && !to && unwanted.includes(getPackageName(specifier))
    );
  }
});

Deno.test("a stdio chat, a hook and a diff statically import no slow runtime module", () => {
  const slowModules = ["node:fs", "node:fs/promises", "node:crypto", "node:child_process", "node:stream"];
  const loaded = listStaticImports(
    ...["lib/cli/commands/serve.ts", "lib/cli/server/stdio.ts", "lib/cli/commands/hook.ts", "lib/cli/hook_report.ts"],
    "lib/data/files/attach.ts",
  );
  assertNone(({ from, specifier, eager }) => loaded.has(from) && eager && slowModules.includes(specifier));
});

Deno.test("every import of the MCP SDK names its types", () => {
  assertNone(({ from, specifier }) =>
    specifier.startsWith("@modelcontextprotocol/sdk/") && specifier.endsWith(".js") &&
    !readSource(from).includes(`// @ts-types="${specifier.slice(0, -".js".length)}"\n`)
  );
});

Deno.test("a wrong call to the MCP SDK fails the type check, and no module of it is untyped", async () => {
  const modules = new Set(
    IMPORTS.map(({ specifier }) => specifier).filter((name) => /^@modelcontextprotocol.*\.js$/.test(name)),
  );
  const formatTypedImport = (name, binding) =>
    `// @ts-types="${name.slice(0, -".js".length)}"\nimport ${binding} from "${name}";\n`;
  const source =
    [...modules].map((name, i) => `${formatTypedImport(name, `* as m${i}`)}m${i}.noSuchExport;\n`).join("") +
    `${
      formatTypedImport("@modelcontextprotocol/sdk/client/index.js", "{ Client }")
    }new Client({ name: 1, version: "1" });`;
  const { success, stderr } = await runDenoOnSource(source, "check");
  assert.equal(success, false);
  assert.match(stderr, /Type 'number' is not assignable to type 'string'/);
  assert.equal(stderr.match(/Property 'noSuchExport' does not exist/g)?.length, modules.size, stderr);
});
