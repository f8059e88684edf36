// The browser entry point. The scripts build no markup: content is server-rendered HTML or is set as `textContent`.
import { initializeLoginPage } from "./login.js";
import { startElapsedTimers } from "./elapsed.js";
import { initializeForms } from "./forms.js";
import { startLiveUpdates } from "./live.js";
import { initializeNavigation } from "./navigation.js";
import { initializeNotifications } from "./notifications.js";

if (document.getElementById("app")) {
  initializeForms();
  initializeNavigation();
  initializeNotifications();
  startElapsedTimers();
  startLiveUpdates();
} else if (document.getElementById("login")) initializeLoginPage();
