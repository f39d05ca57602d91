// The behavior of index.html: the "Running" status, periodic reloading, and a filter that persists in the URL.
"use strict";
const RELOAD_INTERVAL_MS = 5000;
const FILTER_HASH = "#problems";
const expiryTime = Number(document.querySelector("[data-expiry-time]").dataset.expiryTime);
const filter = document.getElementById("problems-only");

filter.checked = location.hash === FILTER_HASH;
filter.addEventListener("change", () => {
  history.replaceState(null, "", filter.checked ? FILTER_HASH : location.pathname + location.search);
});

if (Date.now() / 1000 < expiryTime) {
  for (const node of document.querySelectorAll("[data-running-text]")) node.textContent = node.dataset.runningText;
  for (const row of document.querySelectorAll(".no-result")) row.classList.remove("no-result");
  document.getElementById("status").className = "badge large neutral";
  document.title = `Running: ${document.querySelector("h1").textContent}`;
}

// An expired page also reloads, because the batch may be resumed. The keyboard focus is restored after each reload.
if (history.state?.focusedId) document.getElementById(history.state.focusedId)?.focus({ preventScroll: true });
if (expiryTime) {
  setTimeout(() => {
    history.replaceState({ focusedId: document.activeElement.id }, "");
    location.reload();
  }, RELOAD_INTERVAL_MS);
}
