// Shows the elapsed time of runs. It counts from the server's figure, so that the browser's clock may be wrong.

const TICK_INTERVAL_MS = 1000;

let receivedAt;

export function startElapsedTimers() {
  resetElapsedTimers();
  setInterval(renderElapsedTimes, TICK_INTERVAL_MS);
}

/** Must be called whenever the server has supplied new `data-elapsed-ms` values. */
export function resetElapsedTimers() {
  receivedAt = Date.now();
  renderElapsedTimes();
}

function renderElapsedTimes() {
  for (const element of document.querySelectorAll("[data-elapsed-ms]")) {
    const seconds = Math.max(0, Math.floor((Number(element.dataset.elapsedMs) + Date.now() - receivedAt) / 1000));
    const minutes = Math.floor(seconds / 60);
    element.textContent = minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
  }
}
