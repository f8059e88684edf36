import { setTimeout as sleep } from "node:timers/promises";
import { SMALL_HEAP_FLAGS } from "../../lib/program.ts";
import { connectHttpChat, connectRemoteChat, connectStdioChat, startServer } from "../support/chat.ts";
import { startKvServer } from "../support/kv_server.ts";
import { readInboxHistory } from "../support/mail.ts";
import { findFreePort } from "../support/nginx.ts";
import { createSeededRandom } from "../support/random.ts";
import { createSandbox } from "../support/sandbox.ts";
import { withTimeout } from "../support/timeouts.ts";
import { startAgentLoad } from "./agents.ts";
import { assertFilesIntact, writeAttachmentFiles } from "./attachments.ts";
import { createOAuthClient } from "./oauth_client.ts";
import { createOverloadToken } from "./overload_token.ts";
import { createHistory } from "./history.ts";
import { createHostedFaults } from "./hosted_faults.ts";
import { createParticipant, qualifyAddress } from "./participant.ts";
import { computeTrend, measureResources } from "./resources.ts";

/**
 * Runs stdio, HTTP and --remote chats with the same names in two projects, an OAuth chat that keeps rotating its tokens,
 * and the CLI, exchanging mail and files while they are cancelled, stopped, killed and restarted, a token floods a
 * server, and an agent runs. Then checks the history.
 * It ends when `messages` are acknowledged and each fault has been injected.
 * The seed fixes the choices, not the timing. `trends` are those of two processes that are never killed.
 * With `hosted`, the mailbox is on a KV Connect database, which has faults of its own.
 */
export async function runSoakTest({ messages, seed, hosted = false, onProgress = (_counts) => {} }) {
  await using sandbox = createSandbox();
  const history = createHistory();
  const database = hosted && await startKvServer(sandbox);
  if (database) Object.assign(sandbox.env, database.env);
  const issuerPort = findFreePort();
  const issuer = `http://127.0.0.1:${issuerPort}`;
  const startInstance = (port) => startServer(sandbox, { port, args: ["--public-url", issuer] });
  const servers = await Promise.all([issuerPort, 0].map(startInstance));
  let turn = 0;
  const fetchRoundRobin = (url, init) => fetch(`${servers[turn++ % 2].url}${url.pathname}${url.search}`, init);
  const oauthClient = await createOAuthClient(servers[0], "oauth", issuer, fetchRoundRobin);
  const starts = {
    // It gets the flags of an installed chat. Without them V8 doubles its young generation, which resembles a leak.
    steady: (who) => connectStdioChat(sandbox, { ...who, denoArgs: SMALL_HEAP_FLAGS }),
    // Without a file or a server, nobody would notice that a chat has been killed.
    local: (who) => hosted ? connectRemoteChat(sandbox, servers[0], who) : connectStdioChat(sandbox, who),
    http: (who) => connectHttpChat(sandbox, servers[0], { ...who, fetch: fetchRoundRobin }),
    remote: (who) => connectRemoteChat(sandbox, servers[1], who),
    oauth: (who) => connectHttpChat(sandbox, servers[0], { ...who, token: null, fetch: oauthClient.fetch }),
  };
  const names = ["shop/steady", "shop/local", "blog/local", "shop/http", "blog/http", "blog/remote", "shop/oauth"];
  const members = await Promise.all(names.map((name) => createParticipant(name, starts[name.split("/")[1]], history)));
  const [steady, local1, local2, http1, http2, remote, oauth] = members;

  const greedy = await createOverloadToken(servers[0]);

  // Senders start agents only from a mailbox in a file.
  const agent = hosted ? undefined : await startAgentLoad(sandbox, createSeededRandom(seed));

  async function restartServer() {
    await servers[1].kill();
    // The SDK's client does not notice a dead stream.
    for (const chat of [http1, http2, oauth]) chat.cancel();
    servers[1] = await startInstance(servers[1].port);
  }

  const random = createSeededRandom(seed);
  const faults = {
    cancelWait: () => random.pick(members.slice(1)).cancel("inbox"),
    cancelSend: () => random.pick(members.slice(1)).cancel("send"),
    killChat: () => random.pick([local1, local2, remote]).restart(),
    async stopProcess() {
      const { child } = await random.pick([steady.chat(), local1.chat(), remote.chat(), ...servers]);
      child.kill("SIGSTOP");
      await sleep(random.below(200));
      child.kill("SIGCONT");
    },
    killServer: restartServer,
    killServerInRotation: () => oauthClient.loseRotation(servers[1], restartServer),
    ...database && createHostedFaults(database, random),
  };
  const struck = Object.fromEntries(Object.keys(faults).map((fault) => [fault, 0]));
  const watched = Deno.build.os === "linux" ? { stdio: (await steady.chat()).child, http: servers[0].child } : {};
  const samples = [];
  let failed = false;
  const shouldContinue = () => !failed && (history.counts.acknowledged < messages || Object.values(struck).includes(0));

  const fileNames = writeAttachmentFiles(sandbox);
  function generateDrafts(from, seed) {
    const random = createSeededRandom(seed);
    const others = names.filter((name) => name !== from);
    let count = 0;
    return () => {
      const label = `${from}/${++count}`;
      const text = `${label}|${"x".repeat(random.below(300) === 0 ? 70_000 : random.below(400))}`;
      const to = [...new Set([random.pick(others), random.pick(others)].slice(random.below(2)))];
      // An HTTP chat shares no disk with its server.
      const attaches = !/\/(http|oauth)$/.test(from) && (count === 1 || random.below(300) === 0);
      return { to, text, ...(attaches && { files: fileNames }), ...(random.below(2) && { key: label }) };
    };
  }

  async function sendByCommand({ to, text, files = [] }) {
    const attached = files.map((name) => `--file=${name}`);
    const { code, stdout, stderr } = await sandbox.run([
      "send",
      "--as",
      "cli",
      "--to",
      to.join(),
      "--json",
      ...attached,
    ], {
      input: text,
    });
    const error = new Error(stderr + stdout);
    if (code !== 0 && !(hosted && /hosted database/.test(error.message))) throw error;
    history.sent("cli", { to, text, files }, code === 0 ? { result: JSON.parse(stdout) } : { error });
  }

  const commandDraft = generateDrafts("cli", seed - 1);
  const kinds = Object.keys(faults);
  let round = 0;
  const steps = [
    ...members.map((chat, index) => {
      const next = generateDrafts(chat.name, seed + 1 + index);
      return () => chat.send(next());
    }),
    ...members.map((chat) => () => chat.read(1)),
    ...agent ? [() => agent.ask().then(() => sleep(500))] : [],
    () => oauthClient.rotateTokens().then(() => sleep(100)),
    () => greedy.flood().then(() => sleep(500)),
    () => sendByCommand(commandDraft()).then(() => sleep(500)),
    async () => {
      await sleep(random.below(round < kinds.length ? 300 : 1_500));
      const fault = kinds[round++] ?? random.pick(kinds);
      await faults[fault]();
      struck[fault]++;
    },
    async () => {
      await sleep(250);
      samples.push(Object.values(watched).map(({ pid }) => measureResources(pid)));
      onProgress(history.counts);
    },
  ];
  const outcomes = await Promise.allSettled(steps.map(async (step) => {
    try {
      while (shouldContinue()) await withTimeout(step(), `the step ${step}`, 55_000);
    } catch (error) {
      failed = true;
      throw error;
    }
  }));
  for (const { reason } of outcomes) if (reason) throw reason;

  await oauthClient.rotateTokens();
  const received = new Map();
  for (const chat of members) {
    while (await chat.read(0));
    const { messages } = await readInboxHistory(await chat.chat());
    received.set(chat.name, messages.map((message) => ({ ...message, from: qualifyAddress(message.from, chat.name) })));
  }
  const stored = history.check(received, [...await greedy.storedIds(), ...await agent?.check() ?? []]);
  const files = await assertFilesIntact(sandbox, received.get(steady.name));
  const trends = Object.keys(watched).map((
    name,
    index,
  ) => [name, computeTrend(samples.map((sample) => sample[index]))]);
  return { ...history.counts, ...oauthClient.counts, stored, files, faults: struck, trends };
}
