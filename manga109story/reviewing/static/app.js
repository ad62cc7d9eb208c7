// The open page, and what keys and clicks do to it.

/** @import { Box, Change, PageView, Panel } from "./types.js" */
/** @import { Mode } from "./viewer.js" */
import { get, post, showError } from "./api.js";
import { byId, html, pageName } from "./dom.js";
import { PageList } from "./list.js";
import { STORY, Sheet } from "./sheet.js";
import { Viewer, moved, resized } from "./viewer.js";

const NUDGE = 4; // Page pixels for each press of an arrow.
const NUDGE_PAUSE_MS = 400; // Presses closer together than this are one correction.
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HINTS = {
  select: "Drag a panel to move it, or a handle to resize it.",
  add: "Drag a box for the new panel, or press Enter. Esc cancels.",
  order: "Click the panels in reading order. Enter keeps the rest as they are, and Esc cancels.",
};

/** @type {PageView | null} */
let view = null;
/** @type {string | null} */
let selected = null;
/** @type {Mode} */
let mode = "select";
/** @type {string[]} */
let picked = [];
/** @type {{id: string, box: Box} | null} */
let nudged = null; // The panel that arrows have moved, until it is saved.
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let waiting = 0;

const list = new PageList((entry) => inTurn(() => open(entry)));
const viewer = new Viewer({ pick, place, add });
const sheet = new Sheet({ select, shift, remove, save: () => inTurn(() => {}) });

/**
 * Run steps one after another, each on the page as the last left it, and only once all typing is saved.
 * @param {() => unknown} step
 */
function inTurn(step) {
  waiting += 1;
  queue = queue
    .then(saveWork)
    .then(step)
    .catch(showError)
    .finally(() => (waiting -= 1));
}

async function saveWork() {
  if (nudged) {
    const { id, box } = nudged;
    nudged = null;
    await layOut(withBox(id, box));
  }
  for (const cell of sheet.unsaved.filter(({ input }) => input !== document.activeElement)) {
    const text = cell.input.value;
    await correct({ kind: "edit", captions: cell.captions, panel: cell.key || null, text }, () => (cell.saved = text));
  }
}

/** @param {{book: string, id: string}} address */
async function open({ book, id }) {
  if (id === view?.page.id) return;
  const next = await get("page", { book, page: id });
  document.activeElement.closest("textarea")?.blur();
  await saveWork(); // Whatever was typed while the next page was on its way.
  view = next;
  [selected, mode, picked] = [null, "select", []];
  history.replaceState(null, "", `#${new URLSearchParams({ book, id })}`);
  list.follow(view);
  draw();
}

/**
 * @param {Change} change
 * @param {() => void} whenSaved
 */
async function correct(change, whenSaved = () => {}) {
  const address = { book: view.page.book, page: view.page.id };
  byId("status").textContent = "Saving…";
  try {
    view = await post("correct", { ...address, version: view.version, change });
    whenSaved();
    showError(null);
    reportPublishing();
  } catch (error) {
    byId("status").textContent = "Not saved";
    if (error.outdated) view = await get("page", address);
    throw error;
  } finally {
    list.follow(view);
    draw();
  }
}

/** @type {Promise<unknown> | null} */
let publishing = null;
function reportPublishing() {
  byId("status").textContent = "Saved";
  // One request at a time: each waits for the server, and a browser has only six connections to it.
  publishing ??= get("published")
    .catch((error) => showError(new Error(`Saved, but not yet in load_dataset. ${error.message}`)))
    .finally(() => (publishing = null));
}

const isExcluded = () => view.marks.some(({ kind }) => kind === "excluded");
/** @type {(id: string, box: Box) => Panel[]} */
const withBox = (id, box) => view.page.panels.map((panel) => (panel.id === id ? { ...panel, box } : panel));

function draw() {
  const { page } = view;
  if (!page.panels.some(({ id }) => id === selected)) selected = null;
  viewer.show({ page: nudged ? { ...page, panels: withBox(nudged.id, nudged.box) } : page, selected, mode, picked });
  sheet.show(view, selected);
  const origins = `panels ${page.origins.panels}, order ${page.origins.order}`;
  byId("title").replaceChildren(page.book, html("span", {}, ` ${pageName(page)}`), html("small", {}, `${page.id}: ${origins}`));
  byId("hint").textContent = HINTS[mode];
  const pressed = { order: mode === "order", add: mode === "add", approve: view.approved, exclude: isExcluded() };
  for (const [id, on] of Object.entries(pressed)) byId(id).setAttribute("aria-pressed", String(on));
  byId("undo").disabled = !view.undoable;
  document.body.classList.toggle("left-out", isExcluded());
  document.querySelector("main").classList.toggle("wide", page.width > page.height);
}

/** @param {Panel[]} panels */
function layOut(panels, ordered = view.page.origins.order === "corrected") {
  return correct({ kind: "layout", ordered, panels: panels.map(({ id, box }) => ({ id, box })) });
}

/** @param {string | null} id */
function select(id) {
  selected = id;
  draw();
}

/** @param {string | undefined} id */
function pick(id) {
  if (mode !== "order") {
    select(id ?? null);
    sheet.reveal();
  } else if (id !== undefined && !picked.includes(id)) {
    picked.push(id);
    if (picked.length === view.page.panels.length) finishOrder();
    else draw();
  }
}

/** @param {Mode} wanted */
function toggleMode(wanted) {
  [mode, picked, selected] = [mode === wanted ? "select" : wanted, [], null];
  draw();
}

function finishOrder() {
  const first = picked;
  /** @param {Panel} panel */
  const rank = ({ id }) => (first.includes(id) ? first.indexOf(id) : first.length);
  toggleMode("select");
  inTurn(() => layOut(view.page.panels.toSorted((a, b) => rank(a) - rank(b)), true));
}

/** @type {(id: string, box: Box) => void} */
function place(id, box) {
  inTurn(() => layOut(withBox(id, box)));
}

/** @param {Box} box */
function add(box) {
  const id = `added-${crypto.randomUUID().slice(0, 8)}`;
  toggleMode("select");
  inTurn(() => {
    selected = id;
    return layOut([...view.page.panels, { id, box }]);
  });
}

/** @param {string | null} id */
function remove(id) {
  inTurn(async () => {
    const rest = view.page.panels.filter((panel) => panel.id !== id);
    if (rest.length < view.page.panels.length) await layOut(rest);
  });
}

/** @type {(id: string | null, step: number) => void} */
function shift(id, step) {
  inTurn(async () => {
    const { panels } = view.page;
    const index = panels.findIndex((panel) => panel.id === id);
    if (index < 0 || !panels[index + step]) return;
    await layOut(panels.with(index, panels[index + step]).with(index + step, panels[index]), true);
  });
}

let nudgePause = 0;
/** @type {(arrow: number[], resize: boolean) => void} */
function nudge([dx, dy], resize) {
  if (nudged?.id !== selected && (waiting || nudged)) {
    // The box to start from is not known until what is under way has been saved.
    const id = selected;
    inTurn(() => id === selected && nudgeNow(dx, dy, resize));
  } else nudgeNow(dx, dy, resize);
}

/** @type {(dx: number, dy: number, resize: boolean) => void} */
function nudgeNow(dx, dy, resize) {
  const { box } = nudged ?? view.page.panels.find(({ id }) => id === selected);
  nudged = { id: selected, box: (resize ? resized : moved)(box, dx * NUDGE, dy * NUDGE, view.page) };
  draw();
  clearTimeout(nudgePause);
  nudgePause = setTimeout(() => inTurn(() => {}), NUDGE_PAUSE_MS);
}

/** @param {number} step */
function turn(step) {
  inTurn(() => list.neighbour(step) && open(list.neighbour(step)));
}

function enter() {
  const { width, height } = view.page;
  if (mode === "add") add([width / 3, height / 3, (2 * width) / 3, (2 * height) / 3].map(Math.round));
  else if (mode === "order") finishOrder();
}

function selectNext() {
  const { panels } = view.page;
  pick(panels[(panels.findIndex(({ id }) => id === selected) + 1) % panels.length]?.id);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  j: () => turn(1),
  k: () => turn(-1),
  n: selectNext,
  "[": () => shift(selected, -1),
  "]": () => shift(selected, 1),
  o: () => toggleMode("order"),
  a: () => toggleMode("add"),
  e: () => sheet.focus(selected ?? view.page.panels[0]?.id),
  s: () => sheet.focus(STORY),
  c: () => inTurn(() => view.approved || correct({ kind: "approval" })),
  x: () => inTurn(() => correct({ kind: "exclusion", excluded: !isExcluded() })),
  u: () => inTurn(() => view.undoable && correct({ kind: "undo" })),
  m: () => byId("mask").setAttribute("aria-pressed", String(!document.body.classList.toggle("no-mask"))),
  "/": () => byId("search").focus(),
  "?": () => byId("keys").showModal(),
  Delete: () => remove(selected),
  Backspace: () => remove(selected),
  Escape() {
    showError(null);
    toggleMode("select");
  },
};

/** @param {KeyboardEvent} event */
function commandFor({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // AltGr, which types brackets on many keyboards, arrives as Ctrl and Alt together.
  if (metaKey || (ctrlKey && !altKey)) return key === "z" && !shiftKey ? KEYS.u : null;
  if (key === "Enter") return mode === "select" ? null : enter;
  if (key in ARROWS) return selected && !altKey ? () => nudge(ARROWS[key], shiftKey) : null;
  if (/^[1-9]$/.test(key)) return () => pick(view.page.panels[Number(key) - 1]?.id);
  return KEYS[key];
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.id === "search" && event.key === "Enter" && !event.isComposing) target.blur();
  if (!view || byId("keys").open || target.matches("textarea, input, select")) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  command();
});

for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", () => view && KEYS[button.getAttribute("data-key")]());
}

addEventListener("beforeunload", (event) => {
  if (waiting || nudged || sheet.unsaved.length) event.preventDefault();
});

function openLinked() {
  const { book, id } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (id) inTurn(() => open({ book, id }));
  return queue;
}

addEventListener("hashchange", openLinked);
await openLinked();
list.start().catch(showError);
