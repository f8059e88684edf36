// Browser notifications of the user's mail, which also work when the server is on another machine.
import { showToast } from "./forms.js";
import { setBackgroundListening } from "./live.js";

/** This key is set while notifications are enabled. Its value is the id of the newest message displayed or notified. */
const LAST_NOTIFIED_STORAGE_KEY = "told";

const areNotificationsEnabled = () =>
  Notification.permission === "granted" && localStorage.getItem(LAST_NOTIFIED_STORAGE_KEY) !== null;
const getNotificationData = () => document.getElementById("notification-data").dataset;

export function initializeNotifications() {
  if (!isSecureContext || !globalThis.Notification) return;
  const toggleButton = document.getElementById("bell");
  let isListener = false;
  const showState = () => {
    toggleButton.ariaPressed = String(areNotificationsEnabled());
    setBackgroundListening(isListener && areNotificationsEnabled());
  };
  toggleButton.hidden = false;
  toggleButton.onclick = () => toggleNotifications().then(showState);
  addEventListener(
    "storage",
    ({ key, oldValue, newValue }) => key === LAST_NOTIFIED_STORAGE_KEY && !(oldValue && newValue) && showState(),
  );
  addEventListener("refreshed", showNotification);
  // Only the tab that holds the lock listens in the background. When it closes, another tab acquires the lock.
  navigator.locks.request("listener", () => {
    isListener = true;
    showState();
    return new Promise(() => {});
  });
  showState();
}

async function toggleNotifications() {
  if (areNotificationsEnabled()) return localStorage.removeItem(LAST_NOTIFIED_STORAGE_KEY);
  if (await Notification.requestPermission() !== "granted") {
    return showToast("The browser blocks this page's notifications. Allow them in its settings.");
  }
  localStorage.setItem(LAST_NOTIFIED_STORAGE_KEY, getNotificationData().id ?? 0);
  showToast("You will be notified while a tab of the dashboard is open.");
}

function showNotification() {
  const { id = 0, title, body, href } = getNotificationData();
  if (!areNotificationsEnabled() || Number(id) <= Number(localStorage.getItem(LAST_NOTIFIED_STORAGE_KEY))) return;
  localStorage.setItem(LAST_NOTIFIED_STORAGE_KEY, id);
  if (document.hasFocus()) return;
  // A shared `tag` collapses a burst of messages into one notification.
  new Notification(title, { body, tag: "mail" }).onclick = () => {
    focus();
    location.assign(href);
  };
}
