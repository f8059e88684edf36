import assert from "node:assert/strict";
import { collectLines } from "../tests/support/lines.ts";
import { withTimeout } from "../tests/support/timeouts.ts";

/** Logs in to a new dashboard. `page` returns the text at a URL, and `events` the body of the event stream. */
export async function logInToDashboard(sandbox) {
  const child = sandbox.spawn(["ui", "--port", "0", "--no-open"], { stdin: "null" });
  const link = /http:\/\/\S+/;
  const printed = Promise.any([child.stdout, child.stderr].map((stream) => collectLines(stream).find(link)));
  const [url] = (await withTimeout(printed, "the dashboard's login link")).match(link);
  const login = await fetch(url, { redirect: "manual" });
  await login.text();
  const cookie = login.headers.getSetCookie().map((header) => header.split(";")[0]).join("; ");
  const home = new URL(login.headers.get("location") ?? "/", url);
  async function get(address) {
    const response = await fetch(new URL(address, home), { headers: { cookie }, redirect: "manual" });
    assert.equal(response.status, 200);
    return response;
  }
  return { page: async (address) => (await get(address)).text(), events: async () => (await get("events")).body };
}
