// Logs in with the code in the URL fragment, or redirects to a login that this browser already has.

/**
 * The key for the latest login's base path. Unlike a cookie, `localStorage` is not shared with the host's other ports.
 */
export const HOME_PATH_STORAGE_KEY = "home";

export function initializeLoginPage() {
  document.getElementById("origin").textContent = location.origin;
  addEventListener("hashchange", attemptLogin);
  // A `storage` event fires when another tab logs in.
  addEventListener("storage", attemptLogin);
  attemptLogin();
}

/** Returns the base path of this browser's latest login, if that login is still valid. */
export async function findLoginHomePath() {
  const homePath = localStorage.getItem(HOME_PATH_STORAGE_KEY);
  return homePath && (await fetch(`${homePath}frame`, { method: "HEAD" })).ok ? homePath : undefined;
}

async function attemptLogin() {
  if (location.hash && location.pathname.endsWith("/login")) {
    const form = document.getElementById("login");
    form.elements.code.value = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    return form.submit();
  }
  const homePath = await findLoginHomePath();
  if (!homePath) return;
  // Redirect a URL of an earlier login to the same page under the current login.
  const [, page = ""] = location.href.match(/\/ui\/[\da-f]+\/(.*)/) ?? [];
  location.replace(homePath + page);
}
