// Submits forms with `fetch` instead of navigating, so that an error does not discard the draft.
import { clearSentDraft, getDraftKey, initializeDrafts, recordDraftChange } from "./drafts.js";
import { refreshPage } from "./live.js";

const RESPONSE_TIMEOUT_MS = 20_000;
const TOAST_DURATION_MS = 6000;

let toastTimer;

export function initializeForms() {
  initializeDrafts();
  addEventListener("input", ({ target }) => target.form?.matches(".composer") && recordDraftChange(target));
  addEventListener("submit", handleSubmit);
  // The first click of a double click refreshes the page, which can move another row's button under the pointer.
  addEventListener(
    "click",
    (event) => event.detail > 1 && event.target.closest("[type=submit]") && event.preventDefault(),
  );
}

export function showToast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.textContent = "", TOAST_DURATION_MS);
}

async function postForm(form, submitter) {
  try {
    const headers = { "x-csrf-token": document.getElementById("app").dataset.csrf };
    const body = new URLSearchParams(new FormData(form, submitter));
    const signal = AbortSignal.timeout(RESPONSE_TIMEOUT_MS);
    return await (await fetch(form.action, { method: "POST", headers, body, signal })).json();
  } catch {
    return { error: { message: "The server did not answer. It is safe to try again." } };
  }
}

async function handleSubmit(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const isComposer = form.matches(".composer");
  const [draftKey, submittedText] = isComposer ? [getDraftKey(form), form.elements.text.value] : [];
  const { note, id, leave, error } = await postForm(form, submitter);
  form.ariaBusy = null;
  if (leave) {
    localStorage.clear();
    return location.assign("../login");
  }
  const isPageStale = error?.code === "request_changed";
  // Refreshing a stale page replaces the error element of every form but a composer.
  const errorElement = isComposer || !isPageStale ? form.querySelector(".problem") : undefined;
  if (errorElement) errorElement.textContent = error?.message ?? "";
  if (!error || !errorElement) showToast(note ?? error.message);
  if (isPageStale) await refreshPage();
  if (error) return;
  if (isComposer) clearSentDraft(form, draftKey, submittedText);
  await refreshPage();
  if (form.matches(".docked")) document.getElementById(`m${id}`)?.scrollIntoView();
}
