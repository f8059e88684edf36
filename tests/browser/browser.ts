// The dashboard in a real browser: Chromium, or Firefox with TEST_BROWSER=firefox. Options are those of a Playwright context.
import { chromium, firefox } from "playwright-core";
import { startDashboard } from "../support/dashboard.ts";
import { findProgram } from "../support/find_program.ts";
import { createSandbox } from "../support/sandbox.ts";

export const IS_FIREFOX = Deno.env.get("TEST_BROWSER") === "firefox";

function launchBrowser({ home, env: { PATH } }) {
  const env = { HOME: home, PATH };
  return IS_FIREFOX
    // This channel drives an ordinary Firefox by WebDriver BiDi.
    ? firefox.launch({
      channel: "moz-firefox",
      executablePath: Deno.env.get("FIREFOX") ?? findProgram("firefox-esr", "firefox"),
      env,
      firefoxUserPrefs: { "network.dns.forceResolve": "127.0.0.1" },
    })
    : chromium.launch({
      executablePath: Deno.env.get("CHROMIUM") ?? findProgram("chromium"),
      env,
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
}

let shared;

/** One browser serves a file's tests, each in a context of its own. */
function getSharedBrowser() {
  shared ??= (async (home) => ({ home, browser: await launchBrowser(home) }))(createSandbox());
  return shared.then(({ browser }) => browser);
}

export async function closeBrowser() {
  if (!shared) return;
  const { home, browser } = await shared;
  await browser.close();
  await home[Symbol.asyncDispose]();
}

Deno.test.afterAll(closeBrowser);

/** A page with a fresh profile. `page.problems` collects script errors, dialogs and what the policy has blocked. */
export async function openPage(sandbox, link, options = {}) {
  const context = await (await getSharedBrowser()).newContext(options);
  sandbox.defer(() => context.close());
  const page = await context.newPage();
  page.problems = [];
  page.on("pageerror", (error) => page.problems.push(error.message));
  page.on("dialog", (dialog) => page.problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && page.problems.push(line.text()));
  await page.goto(link);
  return page;
}

/** Starts `ui`, logs in and goes to `address`. Resolves once the page is live. */
export async function openDashboard(sandbox, address, options) {
  const ui = await startDashboard(sandbox);
  const page = await openPage(sandbox, ui.link, options);
  if (address) await navigateToPage(page, address);
  await waitForLiveConnection(page);
  return { ui, page };
}

export const waitForElement = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const waitForLiveConnection = (page) => waitForElement(page, "#connection", "Live");
export const locateDraftInput = (page) => page.locator("#composer textarea");
export const clickSendButton = (page) => page.locator("#composer").getByRole("button", { name: "Send" }).click();

/** Navigates to a path relative to the login's base URL. */
export const navigateToPage = (page, address) => page.goto(new URL(address, page.url()).href);

export async function logOut(page, name = "Log out") {
  await page.getByLabel("Leave").click();
  await page.getByRole("button", { name, exact: true }).click();
  await waitForElement(page, "h1", "Log in with a link");
}
