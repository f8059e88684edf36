// Synchronizes the elements that have `data-live` with the server's current HTML.
// @ts-types="idiomorph"
import { Idiomorph } from "./idiomorph.js";
import { HOME_PATH_STORAGE_KEY } from "./login.js";
import { getPinnedReplyTarget, isDraftAttribute, renderDrafts } from "./drafts.js";
import { resetElapsedTimers } from "./elapsed.js";
import { findOldestVisibleMessageId, highlightNewItems, preserveScrollPosition } from "./scroll_anchor.js";

const RETRY_DELAY_MS = 1000;
/** The server sends a heartbeat every 5 s. After this long without an event, it is considered hung. */
const HEARTBEAT_TIMEOUT_MS = 12_000;

let eventSource;
let reconnectTimer;
let pendingRefresh;
let isStale = false;
let isBackgroundListener = false;

export function startLiveUpdates() {
  localStorage.setItem(HOME_PATH_STORAGE_KEY, new URL("./", location.href).pathname);
  document.addEventListener("visibilitychange", connectEventSource);
  connectEventSource();
}

/** Sets whether the event stream stays connected while the tab is hidden. */
export function setBackgroundListening(isEnabled) {
  isBackgroundListener = isEnabled;
  if (document.hidden) connectEventSource();
}

function showConnectionState(state) {
  const badge = document.getElementById("connection");
  if (badge.dataset.state !== state) badge.textContent = badge.dataset.state = state;
}

function connectEventSource() {
  eventSource?.close();
  clearTimeout(reconnectTimer);
  // A browser allows six connections to a server, so a hidden tab releases its connection.
  if (document.hidden && !isBackgroundListener) return;
  let hasReceivedEvent = false;
  const resetHeartbeatTimer = () => {
    clearTimeout(reconnectTimer);
    reconnectTimer = setTimeout(() => {
      showConnectionState("Offline");
      connectEventSource();
    }, HEARTBEAT_TIMEOUT_MS);
  };
  eventSource = new EventSource("./events");
  eventSource.onmessage = ({ data }) => {
    hasReceivedEvent = true;
    resetHeartbeatTimer();
    showConnectionState("Live");
    if (data === "change" || isStale) refreshPage();
  };
  eventSource.onerror = () => {
    // A proxy may close any stream, so the server counts as offline only if a stream fails before its first event.
    if (hasReceivedEvent) return connectEventSource();
    eventSource.close();
    showConnectionState("Offline");
    clearTimeout(reconnectTimer);
    reconnectTimer = setTimeout(connectEventSource, RETRY_DELAY_MS);
    // `EventSource` does not expose the HTTP status, so refresh to detect an expired login.
    refreshPage();
  };
  resetHeartbeatTimer();
}

/** Resolves when the page shows the server's current state, or when the refresh has failed. */
export function refreshPage() {
  isStale = true;
  return pendingRefresh ??= refreshWhileStale().catch(() => isStale = true).finally(() => pendingRefresh = undefined);
}

async function refreshWhileStale() {
  while (isStale) {
    isStale = false;
    const { source: address, project } = document.getElementById("app").dataset;
    const source = new URL(address, location.href);
    source.searchParams.set("project", project);
    source.searchParams.set("keep", findOldestVisibleMessageId() ?? "");
    source.searchParams.set("target", getPinnedReplyTarget() ?? "");
    const response = await fetch(source, { signal: AbortSignal.timeout(HEARTBEAT_TIMEOUT_MS) });
    // The login has ended: reload to remove the mail from the page.
    if (response.status === 401) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    morphPage(new DOMParser().parseFromString(await response.text(), "text/html"));
  }
}

function morphPage(next) {
  const previousIds = new Set([...document.querySelectorAll(".item")].map(({ id }) => id));
  document.title = next.title;
  preserveScrollPosition(() => {
    for (const region of next.querySelectorAll("[data-live]:not([data-live] *)")) {
      const current = document.getElementById(region.id);
      if (current) Idiomorph.morph(current, region, { callbacks: MORPH_CALLBACKS });
    }
    renderDrafts();
    resetElapsedTimers();
  });
  highlightNewItems([...document.querySelectorAll(".item")].filter(({ id }) => !previousIds.has(id)));
  dispatchEvent(new Event("refreshed"));
}

/** Preserves client-side state during a morph: expanded elements, draft input, submissions and error messages. */
const MORPH_CALLBACKS = {
  beforeNodeMorphed: (current, next) => !current.matches?.("form .problem") && !current.isEqualNode(next),
  beforeAttributeUpdated: (name, element) =>
    name !== "open" && name !== "aria-busy" && !isDraftAttribute(name, element),
  beforeNodeRemoved: (current) => !current.querySelector?.("textarea:focus:not(:placeholder-shown)"),
};
