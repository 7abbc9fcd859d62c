"use strict";
const PAUSE_MS = 1100;

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const slider = byId("slider");
const last = Number(slider.max);
let current = 1;
let timer = null;

function show(wanted) {
  current = Math.min(last, Math.max(1, wanted));
  const sentence = byId("sentences").children[current - 1];
  const lines = sentence ? sentence.dataset.lines.split(" ") : [];

  slider.value = current;
  byId("position").textContent = `${current} / ${last}`;
  byId("spoken").textContent = `Step ${current} of ${last}. ${sentence?.textContent ?? ""}`;
  byId("back").setAttribute("aria-disabled", current === 1);
  byId("forward").setAttribute("aria-disabled", current === last);
  for (const each of all("#sentences > p")) each.classList.toggle("now", each === sentence);
  for (const panel of all("[data-steps]")) {
    panel.classList.toggle("now", panel.dataset.steps.split(" ").includes(String(current)));
  }
  for (const layer of all("#tree [data-step]")) {
    layer.classList.toggle("now", Number(layer.dataset.step) === current);
    layer.classList.toggle("future", Number(layer.dataset.step) > current);
  }
  for (const row of all("#source li")) {
    row.ariaCurrent = lines.includes(row.dataset.line) ? "step" : null;
  }
  centre(byId("source"), all("#source [aria-current]").at(-1));
  centre(byId("tree"), all("#tree .now").at(-1));
}

// Unlike scrollIntoView, this never moves the page that the stepper is embedded in.
function centre(pane, element) {
  if (!element) return;
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  pane.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
}

function stop() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function go(step) {
  stop();
  show(step);
}

function togglePlay() {
  if (timer) return stop();
  if (current === last) show(1);
  byId("play").textContent = "Pause";
  timer = setInterval(() => {
    show(current + 1);
    if (current === last) stop();
  }, PAUSE_MS);
}

const KEYS = {
  ArrowLeft: () => go(current - 1),
  ArrowRight: () => go(current + 1),
  Home: () => go(1),
  End: () => go(last),
  " ": togglePlay,
};

byId("back").onclick = KEYS.ArrowLeft;
byId("forward").onclick = KEYS.ArrowRight;
byId("play").onclick = togglePlay;
slider.oninput = () => go(Number(slider.value));
document.onkeydown = (event) => {
  const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
  const { scrollWidth, clientWidth } = event.target;
  const scrollsPicture = event.target.matches(".scroll, pre") && scrollWidth > clientWidth;
  if (scrollsPicture && event.key.startsWith("Arrow")) return;
  if (modified || pressesButton || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
};

for (const button of all("[data-fault]")) {
  button.onclick = () => {
    const fault = byId(button.dataset.fault);
    fault.style.scrollMarginTop = `${byId("bar").offsetHeight}px`;
    fault.scrollIntoView();
    fault.focus({ preventScroll: true });
  };
}

// A frame is as tall as its content, so it is the outer page that scrolls, and `sticky` is no use.
function keepBarInSight() {
  if (!window.frameElement) return;
  const styleOf = (element) => parent.getComputedStyle(element);
  // A page with a fixed header gives that header's height as its scroll padding.
  let top = parseFloat(styleOf(parent.document.documentElement).scrollPaddingTop) || 0;
  for (let box = frameElement.parentElement; box; box = box.parentElement) {
    if (styleOf(box).overflowY !== "visible") top = Math.max(top, box.getBoundingClientRect().top);
  }
  const hidden = Math.max(0, top - frameElement.getBoundingClientRect().top);
  byId("bar").style.top = `${hidden}px`;
  byId("bar").classList.toggle("pinned", hidden > document.querySelector("header").offsetHeight);
}

if (window.frameElement) parent.addEventListener("scroll", keepBarInSight, true);
new ResizeObserver(() => {
  if (window.frameElement) frameElement.style.height = `${document.body.scrollHeight + 1}px`;
  show(current);
}).observe(document.body);
show(1);
