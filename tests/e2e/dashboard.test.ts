import assert from "node:assert/strict";
import { join } from "node:path";
import { LoginStore } from "../../lib/dashboard/login_store.ts";
import { LOGIN_LINK_TTL_MINUTES, LOGIN_TTL_DAYS } from "../../lib/limits.ts";
import { openMailbox } from "../../lib/mail/open_mailbox.ts";
import { connectStdioChat, OWNER_TOKEN, startServer } from "../support/chat.ts";
import { createLoginLink, startDashboard } from "../support/dashboard.ts";
import { collectLines } from "../support/lines.ts";
import { getMessageTexts, sendMessages } from "../support/mail.ts";
import { createSandbox } from "../support/sandbox.ts";
import { assertFileMode, createConditionalTest, testOnPosix } from "../support/platform.ts";
import { waitUntil, withTimeout } from "../support/timeouts.ts";

async function fetchPage(url, options) {
  const response = await fetch(url, { redirect: "manual", ...options });
  return { status: response.status, headers: response.headers, text: await response.text() };
}

/** Follows a link as a browser does. */
function followLink(link, headers) {
  const { hash } = new URL(link);
  return fetchPage(link, {
    headers,
    ...hash && { method: "POST", body: new URLSearchParams({ code: hash.slice(1) }) },
  });
}

async function openLoginLink(link) {
  const entry = await followLink(link);
  assert.equal(entry.status, 303, entry.text);
  const home = new URL(entry.headers.get("location"), link);
  const [setCookie] = entry.headers.getSetCookie();
  const cookie = setCookie.split(";")[0];
  const get = (address) => fetchPage(new URL(address, home), { headers: { cookie } });
  const [, csrf] = (await get("./")).text.match(/data-csrf="([^"]+)"/);
  const post = (address, form, headers = { "x-csrf-token": csrf }) =>
    fetchPage(new URL(address, home), {
      method: "POST",
      body: new URLSearchParams(form),
      headers: { cookie, ...headers },
    });
  const events = async () => collectLines((await fetch(new URL("events", home), { headers: { cookie } })).body);
  return { home, setCookie, cookie, csrf, get, post, events };
}

const requestLoginLink = (sandbox, { url }, token = OWNER_TOKEN) =>
  sandbox.run(["ui", "--remote", url, "--no-open"], { env: { MCPMESSAGE_TOKEN: token } });

const listShownIds = ({ text }) => [...text.matchAll(/<article id="m(\d+)"/g)].map(([, id]) => Number(id));
const findLinkHref = ({ text }, label) =>
  text.match(new RegExp(`href="([^"]+)">${label}<`))?.[1].replaceAll("&amp;", "&");

Deno.test("a login link works once under concurrent requests, and a probe does not consume it", async () => {
  await using sandbox = createSandbox();
  const { link } = await startDashboard(sandbox);
  await fetchPage(link, { method: "HEAD" });
  const tries = await Promise.all(Array.from({ length: 6 }, () => followLink(link)));
  assert.deepEqual(tries.map(({ status }) => status).sort(), [303, 401, 401, 401, 401, 401]);
});

Deno.test("only a reply from the dashboard is marked as the user's answer", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const { post } = await openLoginLink((await startDashboard(sandbox)).link);
  const question = await ana.send({ to: "human", text: "Drop the table?", request: true });
  await post("send", { reply_to: question.id, status: "done", text: "Yes, go ahead" });
  await post("send", { to: "ana", text: "Rename it", request: "on" });
  const [answer, order] = (await ana.inbox()).messages;
  assert.deepEqual([answer.persons_answer_to, order.persons_answer_to], [question.id, undefined]);

  const asked = await ana.send({ reply_to: order.id, status: "needs_input", text: "To what?" });
  await post("send", { reply_to: asked.id, text: "orders" });
  assert.deepEqual((await ana.inbox()).messages.map(({ persons_answer_to }) => persons_answer_to), [asked.id]);
});

Deno.test("nothing is shown without both the cookie and its path, to which the cookie is confined", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "the secret plan", data: { plan: "secret" } });
  const ui = await startDashboard(sandbox);
  const { home, cookie, setCookie, get } = await openLoginLink(ui.link);
  assert.match(home.pathname, /^\/ui\/[\da-f]{32}\/$/);
  assert.ok(setCookie.includes(`Path=${home.pathname};`) && /HttpOnly/.test(setCookie) && /SameSite/.test(setCookie));
  assert.match((await get("./")).text, /the secret plan/);

  for (const address of ["./", "chats", "thread?id=1", "message?id=1", "download?id=1", "search?q=plan", "events"]) {
    assert.equal((await fetchPage(new URL(address, home))).status, 401, address);
    assert.equal(
      (await fetchPage(new URL(address, `${ui.url}/ui/${"0".repeat(32)}/`), { headers: { cookie } })).status,
      401,
    );
  }
  assert.equal((await fetchPage(`${ui.url}/`, { headers: { cookie } })).headers.get("location"), "/ui/login");
  for (const path of ["/mcp", "/ui/api/call"]) {
    assert.equal((await fetchPage(ui.url + path, { method: "POST" })).status, 404);
  }
});

Deno.test("pages have a CSP that forbids inline and third-party content, and are never cached", async () => {
  await using sandbox = createSandbox();
  const ui = await startDashboard(sandbox);
  const { get, home } = await openLoginLink(ui.link);
  for (
    const { headers } of [
      await get("./"),
      await get("nowhere"),
      await fetchPage(home),
      await fetchPage(`${ui.url}/ui/login`),
    ]
  ) {
    const policy = headers.get("content-security-policy");
    assert.match(policy, /default-src 'none'.*frame-ancestors 'none'/);
    assert.deepEqual([...new Set(policy.split("; ").flatMap((rule) => rule.split(" ").slice(1)))], [
      "'none'",
      "'self'",
    ]);
    assert.equal(headers.get("referrer-policy"), "same-origin");
    assert.equal(headers.get("x-content-type-options"), "nosniff");
    assert.match(headers.get("cache-control"), /no-store/);
  }
});

Deno.test("a mutation requires the page's token and the dashboard's origin, including the port", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const { post, csrf, home } = await openLoginLink((await startDashboard(sandbox)).link);
  for (const headers of [{}, { "x-csrf-token": "guess" }, { "x-csrf-token": csrf, origin: "http://127.0.0.1:1" }]) {
    for (const action of ["send", "read", "logout"]) {
      assert.equal((await post(action, { to: "ana", text: "forged" }, headers)).status, 403);
    }
  }
  await post("send", { to: "ana", text: "meant" }, { "x-csrf-token": csrf, origin: home.origin });
  assert.deepEqual((await ana.inbox()).messages.map(({ from, text }) => [from, text]), [["human", "meant"]]);
});

Deno.test("a draft that is sent twice is stored once, and one that is too long is rejected", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const { post } = await openLoginLink((await startDashboard(sandbox)).link);
  for (const text of ["one", "one", "two"]) await post("send", { to: "ana", text, draft: "d" });
  assert.equal((await post("send", { to: "ana", text: "x".repeat(300_000) })).status, 413);
  assert.deepEqual(getMessageTexts(await ana.inbox()), ["one", "two"]);
});

Deno.test("only the owner's token gets a link from a server, and no token opens a page", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const { token } = JSON.parse((await sandbox.run(["token", "create", "bob", "--json"])).stdout);
  for (const [openedArgument, reason] of [[token, /owner/], ["wrong", /missing, wrong or revoked/], ["", /missing/]]) {
    const { code, stdout, stderr } = await requestLoginLink(sandbox, server, openedArgument);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, reason);
  }
  const { home } = await openLoginLink(await createLoginLink(sandbox, server.url));
  for (const secret of [token, OWNER_TOKEN]) {
    const headers = { authorization: `Bearer ${secret}`, cookie: `mcpmessage=${secret}` };
    assert.equal((await fetchPage(home, { headers })).status, 401);
    assert.equal((await followLink(`${server.url}/ui/login#${secret}`)).status, 401);
  }
});

testOnPosix("a login is valid on every instance until logout, and no secret reaches a log or the store", async () => {
  await using sandbox = createSandbox();
  const [first, second] = [await startServer(sandbox), await startServer(sandbox)];
  const link = await createLoginLink(sandbox, first.url);
  assert.equal(new URL(link).search, "");
  const { home, cookie, post, events } = await openLoginLink(link.replace(first.url, second.url));
  const onFirst = () => fetchPage(first.url + home.pathname, { headers: { cookie } });
  assert.equal((await onFirst()).status, 200);
  assert.equal((await followLink(link)).status, 401);

  const stream = await events();
  await post("logout", {});
  await withTimeout(stream.done, "the event stream to end");
  assert.equal((await onFirst()).status, 401);

  const stored = ["", "-wal"].map((suffix) => Deno.readTextFileSync(sandbox.db + suffix));
  for (const server of [first, second]) await server.kill("SIGTERM").then(() => server.stderr.done);
  assert.match(second.stderr.text(), /"status":303/);
  for (const secret of [new URL(link).hash.slice(1), home.pathname.split("/")[2], cookie.split("=")[1]]) {
    assert.ok(![first.stderr.text(), second.stderr.text(), ...stored].some((text) => text.includes(secret)));
  }
  assert.doesNotMatch(first.stderr.text(), /mcpm_/);
});

Deno.test("behind HTTPS the cookie is secure, and a new owner's token ends every login", async () => {
  await using sandbox = createSandbox();
  const server = await startServer(sandbox);
  const { headers } = await followLink(await createLoginLink(sandbox, server.url), { "x-forwarded-proto": "https" });
  assert.match(headers.get("set-cookie"), /; Secure/);
  const open = ({ url }) =>
    fetchPage(url + headers.get("location"), { headers: { cookie: headers.get("set-cookie").split(";")[0] } });
  assert.equal((await open(server)).status, 200);
  assert.equal((await open(await startServer(sandbox, { token: `${OWNER_TOKEN}-new` }))).status, 401);
});

createConditionalTest("Linux", "script")("a server on loopback prints a link to a terminal", async () => {
  await using sandbox = createSandbox();
  const env = { MCPMESSAGE_TOKEN: OWNER_TOKEN };
  const inTerminal = ["sh", "-c", 'exec script -qec "$(printf "\'%s\' " "$@")" /dev/null', "sh"];
  const child = sandbox.spawn(["--transport", "http", "--port", "0"], { env, wrapper: inTerminal });
  const line = await withTimeout(collectLines(child.stdout).find(/one-time link/), "the link");
  await openLoginLink(line.match(/http:\S+/)[0]);
  await new Blob(["\x03"]).stream().pipeTo(child.stdin);
  await withTimeout(child.status, "Ctrl-C to stop the server");
});

Deno.test("codes and logins expire", async () => {
  let now = 0;
  const mailbox = await openMailbox(":memory:", { now: () => now });
  const logins = new LoginStore(mailbox, "realm");
  const [early, late] = [await logins.createCode(), await logins.createCode()];
  const login = await logins.redeemCode(early, "browser");
  now = LOGIN_LINK_TTL_MINUTES * 60_000;
  assert.deepEqual([await logins.redeemCode(late, "browser"), await logins.hasLogin(login)], [undefined, true]);
  now = LOGIN_TTL_DAYS * 86_400_000;
  assert.equal(await logins.hasLogin(login), false);
  mailbox.store.close();
});

testOnPosix("Ctrl-C ends the event streams and the logins of ui", async () => {
  await using sandbox = createSandbox();
  const ui = await startDashboard(sandbox);
  const { events, get } = await openLoginLink(ui.link);
  const stream = await events();
  await withTimeout(stream.find(/^data:/), "the first event");
  ui.child.kill("SIGINT");
  await withTimeout(stream.done, "the event stream to end");
  assert.equal((await withTimeout(ui.child.status, "ui to exit")).code, 0);
  await startDashboard(sandbox, ["--no-open", "--port", new URL(ui.url).port]);
  assert.equal((await get("./")).status, 401);
});

testOnPosix(
  "ui opens the browser with a separate link that is not in its arguments, and reports a failure to do so",
  async () => {
    await using sandbox = createSandbox();
    const options = { env: { PATH: sandbox.project } };
    await withTimeout((await startDashboard(sandbox, [], options)).stderr.find(/No browser was opened/), "the notice");
    const opened = join(sandbox.home, "opened");
    Deno.writeTextFileSync(opened, "");
    for (const name of ["xdg-open", "open"]) {
      Deno.writeTextFileSync(join(sandbox.project, name), `#!/bin/sh\necho "$@" > '${opened}'\n`, { mode: 0o700 });
    }
    const { link } = await startDashboard(sandbox, [], options);
    const openedArgument = (await waitUntil(() => Deno.readTextFileSync(opened), "the browser to be opened")).trim();
    assert.equal(openedArgument, join(sandbox.home, ".mcpmessage", "login.html"));
    assertFileMode(openedArgument, 0o600);
    await openLoginLink(Deno.readTextFileSync(openedArgument).match(/url=([^"]+)/)[1]);
    await openLoginLink(link);
  },
);

Deno.test("viewing marks nothing read, and the user's mark-read button marks only the counted messages", async () => {
  await using sandbox = createSandbox();
  const [ana, bob] = [
    await connectStdioChat(sandbox, { name: "ana" }),
    await connectStdioChat(sandbox, { name: "bob" }),
  ];
  for (const text of ["first", "second"]) await ana.send({ to: ["bob", "human"], text, data: [1], request: true });
  const { get, post } = await openLoginLink((await startDashboard(sandbox)).link);
  for (
    const address of [
      "./",
      "timeline",
      "inbox",
      "requests",
      "chat?name=bob",
      "thread?id=1",
      "message?id=1",
      "search?q=first",
    ]
  ) {
    assert.ok(listShownIds(await get(address)).includes(1), address);
  }
  await post("read", { count: 1 });
  assert.deepEqual(getMessageTexts(await bob.inbox()), ["first", "second"]);
  assert.deepEqual(getMessageTexts(JSON.parse((await sandbox.run(["inbox", "--as", "human", "--json"])).stdout)), [
    "second",
  ]);
});

Deno.test("a list shows four pending assignees and counts the rest, and the request's page shows all", async () => {
  await using sandbox = createSandbox();
  const names = [..."abcdef"];
  const chat = await connectStdioChat(sandbox, { name: "lead" });
  for (const name of names) await chat.register({ name });
  await chat.send({ chat: "lead", to: [...names, "human"], text: "report", request: true });
  await chat.send({ chat: "a", reply_to: 1, status: "done", text: "mine" });
  const { get } = await openLoginLink((await startDashboard(sandbox)).link);
  const readPageText = async (address) => (await get(address)).text.replace(/(<[^>]*>|\s)+/g, " ");
  assert.match(await readPageText("timeline"), /to a b c d and 3 more new #1 .* open waiting on b c d e and 2 more/);
  assert.match(await readPageText("message?id=1"), /waiting on b c d e f you/);
});

Deno.test("paging reaches every message once, and a link into a long thread shows its message", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  await ana.send({ to: "human", text: "word" });
  await sendMessages(ana, 74, () => ({ reply_to: 1, text: "word" }));
  const { get } = await openLoginLink((await startDashboard(sandbox)).link);
  for (const start of ["timeline", "inbox", "chat?name=ANA", "search?q=word"]) {
    const seen = [];
    for (let address = start, page; address; address = findLinkHref(page, "Older")) {
      seen.push(...listShownIds(page = await get(address)));
    }
    assert.deepEqual(seen, Array.from({ length: 75 }, (_, i) => 75 - i), start);
  }
  const early = await get("thread?id=3");
  assert.deepEqual(listShownIds(early), [1, 2, 3]);
  assert.deepEqual(listShownIds(await get(findLinkHref(early, "Later replies"))).slice(0, 3), [1, 4, 5]);
});

Deno.test("the largest data of any shape renders small pages and downloads unchanged", async () => {
  await using sandbox = createSandbox();
  const ana = await connectStdioChat(sandbox, { name: "ana" });
  const createWideObject = (count, value) => `{${Array.from({ length: count }, (_, i) => `"k${i}":${value}`)}}`;
  const shapes = [
    `[${Array(370_000).fill('{"id":12345678901234567890123,"price":19.90}')}]`,
    `{"${"k".repeat(500_000)}":"${"<".repeat(500_000)}","n":${"9".repeat(500_000)}}`,
    createWideObject(60, createWideObject(30, createWideObject(30, "[[1]]"))),
    `${"[".repeat(128)}${"]".repeat(128)}`,
  ];
  const { get } = await openLoginLink((await startDashboard(sandbox)).link);
  for (const data of shapes) {
    const { id } = await ana.send({ to: "human", text: "data", data });
    for (const address of ["./", "timeline", `message?id=${id}`, `message?id=${id}&path=0`]) {
      const { status, text } = await get(address);
      assert.ok(status === 200 && text.length < 300_000, `${address}: ${status}, ${text.length} characters`);
    }
    assert.ok((await get(`download?id=${id}`)).text === data);
  }
  const last = await get(findLinkHref(await get("message?id=1"), "Last"));
  assert.match(last.text, />369999<.*>12345678901234567890123<.*>19\.90</);
});

Deno.test("a malformed URL gets an error page with the cause", async () => {
  await using sandbox = createSandbox();
  await (await connectStdioChat(sandbox, { name: "ana" })).send({ to: "human", text: "hello", data: [1] });
  const { get } = await openLoginLink((await startDashboard(sandbox)).link);
  for (
    const [address, reason] of [
      ["thread?id=9", /no message #9/],
      ["requests?state=x", /must be one of/],
      ["./?project=none", /no project/],
      ["timeline?before=x", /whole number/],
      ["chat?name=nobody", /no chat of that name/],
      ["search?q=+", /Give words/],
      ["message?id=1&path=0.x", /no such part/],
      ["message?id=1&query=(((", /class="problem" role="alert">\w/],
      ["nowhere", /no such page/],
    ]
  ) assert.match((await get(address)).text, reason);
});
