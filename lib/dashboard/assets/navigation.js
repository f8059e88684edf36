// Keyboard shortcuts and click navigation.

/** The delay before a mouse click navigates, so that a double click can select a word. */
const DOUBLE_CLICK_MS = 300;

const KEYBOARD_SHORTCUTS = {
  "/": () => document.getElementById("search").select(),
  c() {
    const text = document.activeElement.closest(".item")?.querySelector("textarea") ??
      document.querySelector("#composer textarea");
    if (text) text.focus();
    else location.assign("./timeline#write");
  },
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
};

export function initializeNavigation() {
  addEventListener("keydown", handleKeyDown);
  addEventListener("click", handleClick);
  addEventListener("pointerover", ({ target }) => {
    if (target.matches("time")) target.title = new Date(target.dateTime).toLocaleString();
  });
  if (location.hash === "#write") KEYBOARD_SHORTCUTS.c();
}

function moveFocus(step) {
  const items = [...document.querySelectorAll(".item")];
  const index = items.indexOf(document.activeElement.closest(".item"));
  items[Math.max(0, index + step)]?.focus();
}

function handleKeyDown(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    if (key !== "Enter" || event.isComposing || !target.form.matches(".composer")) return;
    if (ctrlKey || metaKey) target.form.requestSubmit();
    else if (target.matches("input")) target.form.elements.text.focus();
    else return;
  } else if (ctrlKey || metaKey || altKey) return;
  else if (key === "Enter" && target.matches(".item")) target.querySelector(".open").click();
  else if (Object.hasOwn(KEYBOARD_SHORTCUTS, key)) KEYBOARD_SHORTCUTS[key]();
  else return;
  event.preventDefault();
}

function handleClick({ target, pointerType }) {
  const item = target.closest(".item.opens");
  if (!item || target.closest("a, form, details, .data")) return;
  const openItem = () => getSelection().isCollapsed && item.querySelector(".open").click();
  setTimeout(openItem, pointerType === "touch" ? 0 : DOUBLE_CLICK_MS);
}
