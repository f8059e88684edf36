/** Returns whether `host`, a name or address from a URL or `--host`, is a loopback host. */
export function isLoopbackHost(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}
