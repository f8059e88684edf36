// Runs the Dockerfile's own commands without a container engine: in a chroot, with a network of its own.
import assert from "node:assert/strict";
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { runBuildTool, runCheckedProgram, runProgram } from "./programs.ts";
import { OWNER_TOKEN } from "../support/chat.ts";
import { collectLines } from "../support/lines.ts";
import { createSandbox, PROJECT_ROOT } from "../support/sandbox.ts";
import { createConditionalTest } from "../support/platform.ts";
import { withTimeout } from "../support/timeouts.ts";

const read = (name) => Deno.readTextFileSync(join(PROJECT_ROOT, name));
const RAILWAY = JSON.parse(read("railway.json"));
const PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DENO_UID = 1993;
const PORT = "8123";
const SERVER = `http://127.0.0.1:${PORT}`;
const canIsolate = Deno.build.os === "linux" && Deno.uid() === 0 &&
  (await runProgram(["sh", "-c", "unshare -m -n ip link set lo up"])).code === 0;

/** Mounts this machine's programs, Deno and the optional volume into the image, and runs the command inside it. */
const ENTER = `set -e; image=$1 deno=$2 volume=$3; shift 3
  for directory in bin sbin lib lib64 usr dev proc; do
    if [ -e /$directory ]; then mkdir -p "$image/$directory"; mount --rbind /$directory/ "$image/$directory"; fi
  done
  mount --bind "$image/local" "$image/usr/local"
  mount --bind "$deno" "$image/usr/local/bin/deno"
  if [ -n "$volume" ]; then mount --bind "$volume" "$image/data"; fi
  mount -t tmpfs tmp "$image/tmp"
  ip link set lo up
  exec chroot "$image" "$@"`;

function buildChrootCommand(image, command, volume = "") {
  return ["unshare", "-m", "-n", "sh", "-c", ENTER, "sh", image.root, Deno.execPath(), volume, ...command];
}

/** What the base image has: Deno, a user of that name, and /tmp. */
function createBaseImage(root) {
  for (const directory of ["etc", "local/bin", "tmp"]) Deno.mkdirSync(join(root, directory), { recursive: true });
  Deno.writeTextFileSync(join(root, "local/bin/deno"), "");
  Deno.writeTextFileSync(join(root, "etc/passwd"), `deno:x:${DENO_UID}:${DENO_UID}::/:/bin/sh\n`);
  Deno.writeTextFileSync(join(root, "etc/group"), `deno:x:${DENO_UID}:\n`);
  return { root, env: { PATH } };
}

async function buildImage(sandbox) {
  const [, building, running] = read("Dockerfile").split(/^FROM .*$/m)
    .map((stage) => [...stage.matchAll(/^([A-Z]+) (.*)$/gm)].map(([, instruction, rest]) => [instruction, rest]));
  const context = join(sandbox.root, "src");
  for (const [, name] of read(".dockerignore").matchAll(/^!(.*)$/gm)) {
    if (existsSync(join(PROJECT_ROOT, name))) {
      cpSync(join(PROJECT_ROOT, name), join(context, name), { recursive: true });
    }
  }
  for (const [instruction, rest] of building) {
    if (instruction === "RUN") await runBuildTool(["sh", "-c", rest], context);
  }

  const image = createBaseImage(join(sandbox.root, "image"));
  const steps = {
    COPY(rest) {
      const [to, from, stage] = rest.split(" ").reverse();
      cpSync(join(stage ? sandbox.root : context, from), join(image.root, to.replace(/^\/usr/, "")), {
        recursive: true,
      });
    },
    RUN: (rest) => runCheckedProgram(buildChrootCommand(image, ["sh", "-c", rest]), { clearEnv: true, env: image.env }),
    ENV: (rest) => Object.assign(image.env, Object.fromEntries(rest.split(" ").map((pair) => pair.split("=")))),
    EXPOSE() {},
    ENTRYPOINT: (rest) => image.entrypoint = JSON.parse(rest),
    CMD: (rest) => image.cmd = JSON.parse(rest),
  };
  for (const [instruction, rest] of running) await steps[instruction](rest);
  return image;
}

function start(sandbox, image, volume, env = { MCPMESSAGE_TOKEN: OWNER_TOKEN }) {
  const [program, ...args] = buildChrootCommand(image, [...image.entrypoint, ...image.cmd], volume);
  const options = { clearEnv: true, env: { ...image.env, PORT, ...env } };
  const child = new Deno.Command(program, { args, ...options, stdin: "null", stdout: "null", stderr: "piped" }).spawn();
  sandbox.defer(() => child[Symbol.asyncDispose]());
  const stderr = collectLines(child.stderr);
  const exec = (...command) =>
    runCheckedProgram(["nsenter", "-t", `${child.pid}`, "-m", "-n", "-r", "-w", ...command], options);
  return {
    child,
    stderr,
    exec,
    listening: () => withTimeout(stderr.find(new RegExp(`http://.*:${PORT}`)), "the server to listen"),
    async refusal() {
      assert.equal((await withTimeout(child.status, "the container to stop")).code, 1);
      await stderr.done;
      return stderr.text();
    },
  };
}

function createVolume(sandbox, uid) {
  const volume = Deno.makeTempDirSync({ dir: sandbox.root });
  Deno.chownSync(volume, uid, uid);
  return volume;
}

createConditionalTest(["root and Linux namespaces", canIsolate])("the container image", async (test) => {
  await using sandbox = createSandbox();
  const image = await buildImage(sandbox);

  await test.step("refuses to start with no volume, or with a mailbox outside it", async () => {
    assert.match(await start(sandbox, image).refusal(), /not on a volume at \/data/);
    assert.deepEqual([...Deno.readDirSync(join(image.root, "data"))], []);
    const elsewhere = { MCPMESSAGE_TOKEN: OWNER_TOKEN, MCPMESSAGE_DB: "/tmp/mail.kv" };
    assert.match(await start(sandbox, image, createVolume(sandbox, 0), elsewhere).refusal(), /not on a volume/);
  });

  await test.step("refuses to start with no token", async () => {
    assert.match(await start(sandbox, image, createVolume(sandbox, 0), {}).refusal(), /MCPMESSAGE_TOKEN/);
  });

  for (const uid of [0, DENO_UID, 1000]) {
    await test.step(`keeps mail across a redeploy, on a volume of user ${uid}`, async () => {
      const volume = createVolume(sandbox, uid);
      const first = start(sandbox, image, volume);
      await first.listening();
      await first.exec("mcpmessage", "send", "--remote", SERVER, "--as", "deployer", "--to", "human", "still here");
      assert.match(await first.exec("mcpmessage", "token", "create", "bob", "--json"), /"token"/);
      first.child.kill("SIGTERM");
      assert.equal((await withTimeout(first.child.status, "the container to stop")).code, 0);
      assert.equal(Deno.statSync(join(volume, "mail.kv")).uid, uid);

      const second = start(sandbox, image, volume);
      await second.listening();
      assert.match(await second.exec("mcpmessage", "log", "--remote", SERVER), /still here/);
    });
  }

  await test.step("answers Railway's health check on $PORT", async () => {
    const container = start(sandbox, image, createVolume(sandbox, 0));
    await container.listening();
    const check = `import { get } from "node:http";
      get("${SERVER}${RAILWAY.deploy.healthcheckPath}", { headers: { host: "healthcheck.railway.app" } }, (response) => {
        console.log(String(response.statusCode));
        Deno.exit();
      });`;
    assert.equal(await container.exec("deno", "eval", check), "200\n");
  });
});

Deno.test("the Railway and Deno Deploy configurations reference files that exist", () => {
  assert.ok(existsSync(join(PROJECT_ROOT, RAILWAY.build.dockerfilePath)));
  assert.ok(read("Dockerfile").includes(`MCPMESSAGE_DB=${RAILWAY.deploy.requiredMountPath}/`));
  assert.ok(existsSync(join(PROJECT_ROOT, JSON.parse(read("deno.json")).deploy.runtime.entrypoint)));
});
