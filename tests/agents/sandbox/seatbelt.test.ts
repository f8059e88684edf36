import assert from "node:assert/strict";
import { formatSeatbeltProfile, parseBoundPorts } from "../../../lib/agents/sandbox/seatbelt.ts";

const WORKTREE = "/Users/ann/.cache/mcpmessage/worktrees/key";
const RULES = [
  ["/", "read"],
  ["/Users", "none"],
  ["/private/tmp", "none"],
  ["/private/tmp/check", "write"],
  ["/Users/ann/.nvm/lib", "read"],
  ["/Users/ann/shop/.git", "read"],
  ["/Users/ann/shop/.git/config", "none"],
  [WORKTREE, "write"],
  [`${WORKTREE}/.git`, "read"],
  [`${WORKTREE}/config`, "write"],
  [`${WORKTREE}/config/.env`, "none"],
].map(([path, access]) => ({ path, access }));
const PROFILE_LINES = formatSeatbeltProfile(RULES, [5432]).split("\n");
const ignore = Deno.build.os === "windows";

/** Evaluates the `literal` and `subpath` filters of the profile: the last matching rule for `operation` applies. */
function isAllowed(operation, path) {
  const rule = PROFILE_LINES.filter((line) => line.split(" ").includes(operation)).findLast((line) =>
    line.matchAll(/\((literal|subpath) "(.*?)"\)/g).some(([, filter, value]) =>
      path === value || (filter === "subpath" && path.startsWith(value === "/" ? value : `${value}/`))
    )
  );
  return rule?.startsWith("(allow") ?? false;
}

Deno.test("the macOS profile grants each path the access of its longest rule", { ignore }, () => {
  const expectedAccess = {
    "/usr/bin/git": "r",
    "/dev/null": "rw",
    "/Users/ann/.ssh/id_rsa": "",
    "/Users/ann/.nvm/lib/node": "r",
    "/Users/ann/shop/src/cart.ts": "",
    "/Users/ann/shop/.git/HEAD": "r",
    "/Users/ann/shop/.git/config": "",
    "/Users/ann/.cache/mcpmessage/worktrees": "r",
    [`${WORKTREE}-other/cart.ts`]: "",
    [`${WORKTREE}/src/cart.ts`]: "rw",
    [`${WORKTREE}/.git`]: "r",
    [`${WORKTREE}/config/.env`]: "",
    "/private/tmp/check/file": "rw",
    "/private/tmp/other": "",
  };
  for (const [path, expected] of Object.entries(expectedAccess)) {
    const access = (isAllowed("file-read*", path) ? "r" : "") + (isAllowed("file-write*", path) ? "w" : "");
    assert.equal(access, expected, path);
  }
  assert.match(PROFILE_LINES.at(-1), new RegExp(`^\\(deny file-write-unlink .*\\(literal "${WORKTREE}/config"\\)`));
});

Deno.test("the macOS profile allows only unused loopback ports and the command's own sockets", { ignore }, () => {
  assert.deepEqual(PROFILE_LINES.slice(0, 2), ["(version 1)", "(deny default)"]);
  assert.deepEqual(PROFILE_LINES.filter((line) => line.includes("network-outbound")), [
    '(allow network-outbound (remote ip "localhost:*"))',
    '(deny network-outbound (remote ip "localhost:5432"))',
    ...["/private/tmp/check", WORKTREE, `${WORKTREE}/config`]
      .map((path) => `(allow network-outbound (remote unix-socket (subpath "${path}")))`),
  ]);
});

Deno.test("the macOS profile allows no keychain, DNS, app launch or foreign process environment", () => {
  const profile = PROFILE_LINES.join("\n");
  assert.doesNotMatch(profile, /security(d|Server)|dnssd|mDNS|launchservices|lsopen|appleevent|pasteboard/i);
  const prefixes = [...profile.matchAll(/sysctl-name-prefix "(.*?)"/g)].map(([, prefix]) => prefix);
  assert.deepEqual(prefixes.filter((prefix) => "kern.procargs2".startsWith(prefix)), []);
});

Deno.test("a path with quotes, backslashes and parentheses stays one string of the macOS profile", { ignore }, () => {
  const profile = formatSeatbeltProfile([{ path: '/a\\") (allow default) ("', access: "write" }], []);
  const syntax = profile.replace(/"(\\.|[^"\\])*"/g, "");
  assert.doesNotMatch(syntax, /allow default|"/);
  for (const line of syntax.split("\n")) assert.equal(line.split("(").length, line.split(")").length, line);
});

Deno.test("the bound ports are those of netstat's listening TCP and unconnected UDP sockets", () => {
  const output = `Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.168.1.5.52011      192.0.2.1.443          ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp6       0      0  ::1.5432               *.*                    LISTEN
tcp46      0      0  *.8080                 *.*                    LISTEN
udp4       0      0  *.5353                 *.*
udp4       0      0  *.*                    *.*`;
  assert.deepEqual(parseBoundPorts(output), [5432, 8080, 5353]);
});
