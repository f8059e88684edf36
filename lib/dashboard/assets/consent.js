// Redirects to the owner's consent page if this browser has a dashboard login, whose cookie is scoped to its own path.
import { findLoginHomePath } from "./login.js";

async function redirectLoggedInOwner() {
  const homePath = await findLoginHomePath();
  if (homePath) location.replace(`${homePath}authorize${location.search}`);
}

// A `storage` event fires when another tab logs in.
addEventListener("storage", redirectLoggedInOwner);
redirectLoggedInOwner();
