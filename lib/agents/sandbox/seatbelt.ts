/** Translates a sandbox policy into a profile for sandbox-exec, on macOS. In a profile the last matching rule applies. */
import { listAncestorPaths } from "../../clients/adapters/common/directory_tree.ts";
import { listRulePaths, type PathRule } from "../../clients/sandbox_policy.ts";

/** User lookup, logging, notifications and file watching. Omits the keychain, DNS, the pasteboard and app launching. */
const MACH_SERVICES = [
  "com.apple.system.opendirectoryd.libinfo",
  "com.apple.system.opendirectoryd.membership",
  "com.apple.system.DirectoryService.libinfo_v1",
  "com.apple.system.logger",
  "com.apple.system.notification_center",
  "com.apple.logd",
  "com.apple.bsd.dirhelper",
  "com.apple.PowerManagement.control",
  "com.apple.FSEvents",
];
/** Omits `kern.procargs2`, which returns the environment of another process. */
const SYSCTL_PREFIXES = [
  ...["hw.", "machdep.", "vm.", "sysctl.", "net.routetable.", "security.mac.lockdown_mode_state"],
  ...["kern.os", "kern.max", "kern.proc.", "kern.ipc.", "kern.sysv.", "kern.tcsm_", "kern.usrstack", "kern.argmax"],
  ...["kern.boot", "kern.hostname", "kern.version", "kern.ngroups", "kern.secure_kernel", "kern.hv_"],
];
const WRITABLE_DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/dtracehelper", "/dev/ptmx"];

const BASE_RULES = [
  "(version 1)",
  "(deny default)",
  "(allow process-exec process-fork)",
  // `(deny default)` does not cover this operation.
  "(deny process-info*)",
  "(allow process-info* (target same-sandbox))",
  "(allow signal (target same-sandbox))",
  `(allow sysctl-read ${formatFilters("sysctl-name-prefix", SYSCTL_PREFIXES)})`,
  // V8 and the JVM write these to query the processor.
  `(allow sysctl-write ${formatFilters("sysctl-name", ["kern.tcsm_enable", "kern.grade_cputype"])})`,
  `(allow mach-lookup ${formatFilters("global-name", MACH_SERVICES)})`,
  '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
  "(allow ipc-posix-sem)",
  "(allow ipc-posix-shm)",
  "(allow system-socket (socket-domain AF_UNIX))",
  '(allow network-bind (local ip "localhost:*"))',
  '(allow network-inbound (local ip "localhost:*"))',
  '(allow network-outbound (remote ip "localhost:*"))',
];

const DEVICE_RULES = [
  `(allow file-read* file-write* file-ioctl ${formatFilters("literal", WRITABLE_DEVICES)} (subpath "/dev/fd"))`,
  // Only a pseudo-terminal that the command has opened itself carries this extension.
  "(allow pseudo-tty)",
  '(deny file-read* (regex #"^/dev/ttys"))',
  '(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))',
];

/** macOS has no private loopback interface, so the profile denies the `hostPorts` that other processes have bound. */
export function formatSeatbeltProfile(rules: readonly PathRule[], hostPorts: readonly number[]): string {
  const writablePaths = listRulePaths(rules, "write");
  const ancestors = [...new Set(writablePaths.flatMap((path) => listAncestorPaths(path)))];
  return [
    ...BASE_RULES,
    ...hostPorts.map((port) => `(deny network-outbound (remote ip "localhost:${port}"))`),
    ...writablePaths.map((path) => formatFilters("subpath", [path])).flatMap((filter) => [
      `(allow network-bind (local unix-socket ${filter}))`,
      `(allow network-inbound (local unix-socket ${filter}))`,
      `(allow network-outbound (remote unix-socket ${filter}))`,
    ]),
    ...rules.flatMap(formatPathRule),
    ...DEVICE_RULES,
    // realpath(3) reads the metadata of each path component, and getcwd(3) and bundlers list each ancestor.
    "(allow file-read-metadata (vnode-type DIRECTORY) (vnode-type SYMLINK))",
    `(allow file-read* ${formatFilters("literal", ancestors)})`,
    // Rules match paths, so renaming a directory would move a denied file out of its rule.
    `(deny file-write-unlink ${formatFilters("literal", writablePaths)})`,
  ].join("\n");
}

/** Returns the local ports in the output of `netstat -an` that accept TCP connections or UDP datagrams. */
export function parseBoundPorts(netstatOutput: string): number[] {
  const matches = netstatOutput.matchAll(/^(?:tcp|udp)\w* +\d+ +\d+ +\S*\.(\d+) +\*\.\*/gm);
  return [...new Set(matches.map(([, port]) => Number(port)))];
}

function formatPathRule({ path, access }: PathRule): string[] {
  const filter = formatFilters("subpath", [path]);
  return [
    `(${access === "none" ? "deny" : "allow"} file-read* ${filter})`,
    `(${access === "write" ? "allow" : "deny"} file-write* ${filter})`,
  ];
}

function formatFilters(filter: string, values: readonly string[]): string {
  return values.map((value) => `(${filter} "${value.replace(/["\\]/g, "\\$&")}")`).join(" ");
}
