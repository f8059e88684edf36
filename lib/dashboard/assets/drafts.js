// A draft holds the composer fields that the user changed. Other fields use server defaults. Drafts persist in
// `localStorage`, so all tabs share them. A reply has one draft for each message that it can answer.

const STORAGE_KEY_PREFIX = "draft ";
const DRAFT_ATTRIBUTES = [
  ...["value", "checked", "selected", "hidden", "disabled"],
  ...["aria-busy", "data-closes", "data-expanded", "data-dirty"],
];

const drafts = new Map();

export function getDraftKey({ dataset, elements }) {
  return STORAGE_KEY_PREFIX + (dataset.draft ?? `answer ${elements.reply_to.value}`);
}

function getDraft(key) {
  if (!drafts.has(key)) drafts.set(key, JSON.parse(localStorage.getItem(key)) ?? { id: createDraftId() });
  return drafts.get(key);
}

/** Creates a draft's idempotency key: the server stores one message for each id. */
function createDraftId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

function saveDraft(key, changes) {
  const draft = { ...changes, id: createDraftId() };
  drafts.set(key, draft);
  if (Object.values(changes).some(Boolean)) localStorage.setItem(key, JSON.stringify(draft));
  else localStorage.removeItem(key);
}

/** Returns the `sessionStorage` key for the reply target of a thread's composer, which each tab selects for itself. */
function getTargetKey({ dataset }) {
  return `target ${dataset.opened}`;
}

/** Fixes the reply target at `id`, so that a question that arrives later does not redirect the reply. */
function pinReplyTarget(form, id) {
  if (!form.dataset.opened) return;
  if (id) sessionStorage.setItem(getTargetKey(form), id);
  else sessionStorage.removeItem(getTargetKey(form));
}

/** Prefers the pinned target, then the opened message if it has a draft, then the server's default. */
function getReplyTarget(form) {
  const { opened, target } = form.dataset;
  if (!opened) return target;
  return sessionStorage.getItem(getTargetKey(form)) ??
    (getDraft(`${STORAGE_KEY_PREFIX}answer ${opened}`).text ? opened : target);
}

export function recordDraftChange(field) {
  const { form, name } = field;
  if (name === "reply_to") pinReplyTarget(form, field.value);
  else {
    const key = getDraftKey(form);
    const { id: _, ...draft } = getDraft(key);
    draft[name] = field.type === "checkbox" ? field.checked : field.value;
    saveDraft(key, draft);
    const isBlank = name === "text" && !draft.text && draft.to === undefined && draft.status === undefined;
    pinReplyTarget(form, isBlank ? undefined : form.elements.reply_to?.value);
  }
  renderDraft(form);
}

/**
 * Removes `sentText` from the draft at `key`. Text typed since the submit starts a new draft, which keeps the recipients
 * of a new thread.
 */
export function clearSentDraft(form, key, sentText) {
  const { text = "", to } = getDraft(key);
  const unsentText = text.startsWith(sentText) ? text.slice(sentText.length) : text;
  saveDraft(key, { text: unsentText, ...form.dataset.draft && { to } });
  if (!unsentText) pinReplyTarget(form, undefined);
  form.toggleAttribute("data-expanded", false);
  renderDraft(form);
}

/** Renders the stored drafts, and merges in any input from before this script loaded. */
export function initializeDrafts() {
  const earlyInput = [...document.querySelectorAll(".composer :is(textarea, [name=to])")].filter(({ value }) => value)
    .map((field) => [field, field.value]);
  renderDrafts();
  for (const [field, value] of earlyInput) {
    field.value = field.name === "text" ? (getDraft(getDraftKey(field.form)).text ?? "") + value : value;
    recordDraftChange(field);
  }
  // A `storage` event fires when another tab changes a draft. A page restored from the back-forward cache missed those.
  addEventListener("storage", ({ key }) => drafts.delete(key) && renderDrafts());
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    drafts.clear();
    renderDrafts();
  });
  addEventListener("focusin", ({ target }) => target.closest?.(".composer")?.toggleAttribute("data-expanded", true));
}

export function renderDrafts() {
  for (const form of document.querySelectorAll(".composer")) renderDraft(form);
}

function setValue(field, value) {
  if (field && field.value !== value) field.value = value;
}

function renderDraft(form) {
  const { draft: id, text, reply_to, to, usual_to, status, request, project, version, shown } = form.elements;
  setValue(reply_to, getReplyTarget(form));
  const draft = getDraft(getDraftKey(form));
  setValue(id, draft.id);
  setValue(text, draft.text ?? "");
  if (request) request.checked = draft.request ?? false;
  // A draft that was shared by another tab or page is pinned like one that was typed here.
  if (draft.text) pinReplyTarget(form, reply_to?.value);
  const defaults = (reply_to?.selectedOptions?.[0] ?? form).dataset;
  setValue(to, draft.to ?? (draft.request && defaults.jobTo || defaults.to) ?? "");
  setValue(usual_to, defaults.to ?? "");
  setValue(project, draft.project ?? form.dataset.project ?? "");
  setValue(shown, defaults.shown ?? "");
  if (status) renderStatusSelect(form, (defaults.statuses ?? "").split(","), draft.status);
  // A remark changes no request, so it needs no version.
  setValue(version, (status?.value || "waits" in defaults) && defaults.version || "");
  form.toggleAttribute("data-dirty", Boolean(draft.text || draft.status || draft.request));
}

function renderStatusSelect(form, statuses, selected) {
  const { status } = form.elements;
  for (const option of status.options) option.hidden = option.disabled = !statuses.includes(option.value);
  status.hidden = statuses.length === 1;
  setValue(status, statuses.includes(selected) ? selected : statuses[0]);
  form.toggleAttribute("data-closes", "closes" in status.selectedOptions[0].dataset);
}

export function isDraftAttribute(attribute, element) {
  return DRAFT_ATTRIBUTES.includes(attribute) && element.closest(".composer") !== null;
}

/** Returns the main composer's pinned `reply_to`, which the server must keep among the reply targets. */
export function getPinnedReplyTarget() {
  const form = document.getElementById("composer");
  return form && sessionStorage.getItem(getTargetKey(form));
}
