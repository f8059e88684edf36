// Scroll anchoring: keeps the element that the user is reading in position when the page refreshes.

/** After this long without pointer movement, the hovered item is no longer used as a scroll anchor. */
const POINTER_IDLE_TIMEOUT_MS = 30_000;
const HIGHLIGHT_DURATION_MS = 2000;

let lastPointerMoveAt = -Infinity;
addEventListener("pointermove", () => lastPointerMoveAt = performance.now());

function isInViewport(element) {
  const { top, bottom } = element.getBoundingClientRect();
  const viewportBottom = document.querySelector(".docked")?.getBoundingClientRect().top ?? innerHeight;
  return bottom > document.querySelector(".top").offsetHeight && top < viewportBottom;
}

const listVisibleItems = () => [...document.querySelectorAll(".item")].filter(isInViewport);

/** Returns the id of the oldest visible message, which a refresh must keep in its list. */
export function findOldestVisibleMessageId() {
  const ids = listVisibleItems().filter((item) => item.matches(".message:not(.first)")).map(({ id }) => id.slice(1));
  return ids.length > 0 ? Math.min(...ids) : undefined;
}

/** Returns the candidate anchors by priority. An idle list scrolled to the top has none, so new items appear there. */
function listScrollAnchors() {
  const selection = getSelection();
  return [
    document.activeElement.closest(".item, .composer:not(.docked):has(textarea:not(:placeholder-shown))"),
    !selection.isCollapsed && selection.anchorNode.parentElement?.closest(".item"),
    performance.now() - lastPointerMoveAt < POINTER_IDLE_TIMEOUT_MS && document.querySelector(".item:hover"),
    ...scrollY > 0 ? listVisibleItems() : [],
  ].filter((element) => element && isInViewport(element));
}

export function preserveScrollPosition(updatePage) {
  const anchors = listScrollAnchors().map((element) => ({ element, top: element.getBoundingClientRect().top }));
  updatePage();
  const anchor = anchors.find(({ element }) => element.isConnected);
  const offset = anchor && anchor.element.getBoundingClientRect().top - anchor.top;
  if (!offset) return;
  // Extend a short page so that it can scroll by the offset.
  document.body.style.minHeight = `${scrollY + offset + innerHeight}px`;
  scrollBy(0, offset);
}

/** Highlights `items`, and shows a button that scrolls to the first one outside the viewport. */
export function highlightNewItems(items) {
  for (const item of items) item.animate({ backgroundColor: ["var(--tint)", "transparent"] }, HIGHLIGHT_DURATION_MS);
  const offscreenItem = items.find((item) => !isInViewport(item));
  if (!offscreenItem) return;
  const button = document.getElementById("arrived");
  button.dataset.direction = offscreenItem.getBoundingClientRect().top < innerHeight / 2 ? "up" : "down";
  button.hidden = false;
  button.onclick = () => {
    button.hidden = true;
    offscreenItem.scrollIntoView();
  };
  globalThis.onscroll = () => button.hidden ||= !offscreenItem.isConnected || isInViewport(offscreenItem);
}
