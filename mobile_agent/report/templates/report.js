// The behavior of report.html: step navigation, lazy image loading, and the element overlay.
"use strict";
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const imageUrls = document.getElementById("images").textContent.split(" ");
const elementsByScreen = JSON.parse(document.getElementById("elements").textContent);
const filmstrip = document.querySelector(".filmstrip");
const stepViewer = document.querySelector(".step-viewer");
const tabs = queryAll("[role=tab]");
const panels = queryAll("[role=tabpanel]");
let currentPanelNumber = 1;

// An image is decoded only when it approaches the viewport, so the report of a long run opens quickly.
const loadImage = (image) => image.src || (image.src = imageUrls[image.dataset.imageIndex]);
const imageObserver = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) loadImage(entry.target);
}, { root: filmstrip, rootMargin: "0px 300px" });
for (const image of queryAll("img", filmstrip)) imageObserver.observe(image);

function appendNode(parent, tag, attributes, text = "") {
  const node = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function drawElements(svg) {
  if (svg.querySelector(".elements")) return;
  const { width, height } = svg.viewBox.baseVal;
  const group = appendNode(svg, "g", { class: "elements", "font-size": Math.max(width, height) / 60 });
  const lists = svg.closest("[role=tabpanel]").querySelector(".element-lists");
  const caption = svg.closest("figure").querySelector("figcaption b").textContent;
  appendNode(lists, "h3", {}, `Elements: ${caption}`);
  const list = appendNode(lists, "ol", { class: "element-list", tabindex: 0 });
  for (const [elementNumber, x, y, right, bottom, label] of elementsByScreen[svg.dataset.screen]) {
    const text = label || "(no label)";
    const rectangle = appendNode(group, "rect", { x, y, width: right - x, height: bottom - y });
    appendNode(rectangle, "title", {}, `${elementNumber} ${text}`);
    appendNode(group, "text", { x: right, y: (y + bottom) / 2 }, elementNumber);
    appendNode(list, "li", { value: elementNumber }, text);
  }
}

function selectElement(rectangle) {
  const figure = rectangle.closest("figure");
  for (const candidate of queryAll(".elements rect", figure)) {
    candidate.classList.toggle("selected", candidate === rectangle);
  }
  figure.querySelector(".element-text").textContent = rectangle.textContent;
}

function showPanel(panelNumber) {
  const previousPanel = panels[currentPanelNumber - 1];
  const expandedAgents = queryAll("details[open]", previousPanel).map((call) => call.dataset.agent);
  const hadFocus = filmstrip.contains(document.activeElement) || previousPanel.contains(document.activeElement);
  currentPanelNumber = Math.min(Math.max(panelNumber, 1), tabs.length);
  tabs.forEach((tab, index) => {
    const isSelected = index === currentPanelNumber - 1;
    tab.setAttribute("aria-selected", isSelected);
    tab.tabIndex = isSelected ? 0 : -1;
    panels[index].hidden = !isSelected;
  });
  const tab = tabs[currentPanelNumber - 1];
  const panel = panels[currentPanelNumber - 1];
  for (const call of queryAll("details", panel)) call.open = expandedAgents.includes(call.dataset.agent);
  queryAll("img", panel).forEach(loadImage);
  queryAll(".screenshot svg", panel).forEach(drawElements);
  for (const span of queryAll("[data-step]")) {
    span.classList.toggle("current", Number(span.dataset.step) === currentPanelNumber);
  }
  filmstrip.scrollLeft = tab.offsetLeft - (filmstrip.clientWidth - tab.clientWidth) / 2;
  if (hadFocus) tab.focus({ preventScroll: true });
}

function navigateToPanel(panelNumber) {
  showPanel(panelNumber);
  history.replaceState(null, "", `#${currentPanelNumber}`);
}

function followStepLink(event, link) {
  event.preventDefault();
  navigateToPanel(Number(link.hash.slice(1)));
  tabs[currentPanelNumber - 1].focus({ preventScroll: true });
  stepViewer.scrollIntoView({ block: "nearest" });
}

function showPanelFromUrl() {
  showPanel(parseInt(location.hash.slice(1)) || Number(filmstrip.dataset.initialPanel));
}

function toggleViewOption(key, className) {
  document.querySelector(`[data-key=${key}]`).setAttribute("aria-pressed", stepViewer.classList.toggle(className));
}

const failedPanelNumbers = tabs.flatMap((tab, index) => (tab.matches(".error, .warning, .has-failed-call") ? [index + 1] : []));
document.querySelector("[data-key=p]").disabled = !failedPanelNumbers.length;

function navigateToNextFailure() {
  const nextNumber = failedPanelNumbers.find((panelNumber) => panelNumber > currentPanelNumber);
  navigateToPanel(nextNumber ?? failedPanelNumbers[0] ?? currentPanelNumber);
}

const keyHandlers = {
  ArrowLeft: () => navigateToPanel(currentPanelNumber - 1),
  ArrowRight: () => navigateToPanel(currentPanelNumber + 1),
  Home: () => navigateToPanel(1),
  End: () => navigateToPanel(tabs.length),
  p: navigateToNextFailure,
  e: () => toggleViewOption("e", "elements-visible"),
  z: () => toggleViewOption("z", "zoomed"),
};

// Returns whether `key` scrolls the focused node `target`, or a scrolling box that contains it.
function isScrollKey(key, target) {
  const box = target.closest("pre, .answer, .values, .listing, .element-list, .screens");
  if (!box) return false;
  if (key === "Home" || key === "End") return box.scrollHeight > box.clientHeight;
  return key.startsWith("Arrow") && box.scrollWidth > box.clientWidth;
}

// Scrolls the page just enough to show the failing step's heading, its reason and its screenshot.
function scrollToFailure() {
  const panel = panels[currentPanelNumber - 1];
  const hiddenHeight = panel.querySelector(".screens").getBoundingClientRect().bottom - innerHeight;
  scrollBy(0, Math.max(0, Math.min(hiddenHeight + 12, panel.getBoundingClientRect().top - 12)));
}

document.addEventListener("keydown", (event) => {
  const handler = keyHandlers[event.key] ?? keyHandlers[event.key.toLowerCase()];
  if (!handler || event.altKey || event.ctrlKey || event.metaKey || isScrollKey(event.key, event.target)) return;
  event.preventDefault();
  handler();
});
document.addEventListener("click", (event) => {
  const { target } = event;
  const tab = target.closest("[role=tab]");
  if (tab) navigateToPanel(tabs.indexOf(tab) + 1);
  else if (target.dataset.step) navigateToPanel(Number(target.dataset.step));
  else if (target.closest("a[href^='#']")) followStepLink(event, target.closest("a"));
  else if (target.matches(".elements rect")) selectElement(target);
  else if (target.closest(".screens .screenshot")) keyHandlers.z();
  else keyHandlers[target.closest("[data-key]")?.dataset.key]?.();
});
addEventListener("hashchange", showPanelFromUrl);
showPanelFromUrl();
if (!location.hash && "hasFailed" in filmstrip.dataset) scrollToFailure();
const failedLine = document.querySelector(".listing .error");
failedLine?.parentElement.scrollTo(0, failedLine.offsetTop - failedLine.parentElement.clientHeight / 2);
