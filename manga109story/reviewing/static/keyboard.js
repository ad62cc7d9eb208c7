// The keys. No letter changes anything on its own, so words that miss their field do no harm.

import * as actions from "./actions.js";
import { around, between, centre, moved, resized } from "./boxes.js";
import { fit, inSight, pan, unit, viewer, zoom } from "./camera.js";
import { byId, isComposing } from "./dom.js";
import { commit, redo, undo } from "./editing.js";
import { focusField } from "./fields.js";
import { turn } from "./navigation.js";
import { boxOf, openDocument, panelsOf, STORY, selectedBox, visibleSelection } from "./page.js";
import { addAndEdit, cancelDrag } from "./pointer.js";
import { queue } from "./queue.js";
import { isShown, setShown } from "./settings.js";
import { editCaption, revealSelected } from "./sheet.js";
import { show, state } from "./state.js";
import { showKeys, TOOLS } from "./toolbar.js";

const [STEP, LARGE_STEP, PAN_STEP] = [2, 20, 60];
const NUDGE_PAUSE_MS = 400; // Presses of an arrow that are closer together are one edit.
const DIGIT_PAUSE_MS = 600; // For the second digit of a panel's number.
const TYPING_PAUSE_MS = 1500;
/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let digits = "";
let [digitPause, nudgePause] = [0, 0];
/** When a key that means nothing was last typed outside a field. The keys after it are words too. */
let strayTime = -Infinity;
/** Whether the last thing done was to point at something, with a click or a number. */
let hasPointed = false;

/** @param {number} index */
function choosePanel(index) {
  const panel = panelsOf(openDocument())[index];
  if (!panel) return;
  if (state.tool === "order") return actions.pick(panel.id);
  actions.select("panels", panel.id);
  viewer.focus();
  revealSelected();
}

/** @param {string} digit */
function typeDigit(digit) {
  digits += digit;
  clearTimeout(digitPause);
  if (Number(digits) * 10 > panelsOf(openDocument()).length) finishDigits();
  else digitPause = setTimeout(finishDigits, DIGIT_PAUSE_MS);
}

function finishDigits() {
  if (digits) choosePanel(Number(digits) - 1);
  digits = "";
}

/** @param {number} step */
function stepPanel(step) {
  const ids = panelsOf(openDocument()).map(({ id }) => id);
  const now = ids.indexOf(state.selected?.key);
  if (!state.tool) choosePanel((Math.max(now, step < 0 ? 0 : -1) + step + ids.length) % ids.length);
}

/** @param {KeyboardEvent} event */
function arrow({ key, shiftKey, ctrlKey, metaKey }) {
  const box = selectedBox(openDocument());
  const [dx, dy] = ARROWS[key].map((sign) => sign * (box ? (shiftKey ? LARGE_STEP : STEP) : PAN_STEP * unit()));
  clearTimeout(nudgePause);
  if (!box) pan(dx, dy);
  else if (ctrlKey || metaKey) actions.place(state.selected, resized(box, "se", dx, dy, state.view), "Resized");
  else actions.place(state.selected, moved(box, dx, dy, state.view), "Moved");
}

function editSelected() {
  const { part, key } = visibleSelection() ?? {};
  if (part === "panels") editCaption(key);
  else if (part === "texts") focusField(`text ${key}`);
  else if (part) byId("inspector").querySelector("button").focus();
  else show({ said: "Select a panel first: click it, or type its number." });
}

function enter() {
  if (state.tool === "order") return actions.finishOrder();
  if (!state.tool) return editSelected();
  const [left, top, right, bottom] = around(centre(boxOf(openDocument(), state.selected) ?? inSight()), 50 * unit());
  addAndEdit(state.tool, between([left, top], [right, bottom], state.view));
}

function leave() {
  cancelDrag();
  strayTime = -Infinity;
  if (document.activeElement.matches("textarea, input, select")) byId("sheet").focus();
  else show({ tool: null, picked: [], sketch: null, selected: null });
}

/** @type {Record<string, () => unknown>} Keys that only look. */
const PLAIN = {
  j: () => turn(1),
  k: () => turn(-1),
  n: () => stepPanel(1),
  p: () => stepPanel(-1),
  e: () => hasPointed && editSelected(),
  m: () => setShown("overlays", "bubbles", !isShown("bubbles")),
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  0: fit,
  "/": () => byId("search").focus(),
  "?": showKeys,
};

/** @type {Record<string, () => unknown>} By the key's code, since Alt changes its letter on a Mac. */
const WITH_ALT = {
  ...Object.fromEntries(TOOLS.map(([tool, , key]) => [`Key${key}`, () => actions.toggleTool(tool)])),
  KeyS: () => editCaption(STORY),
  KeyX: actions.toggleExcluded,
  ArrowUp: () => visibleSelection() && actions.shift(state.selected, -1),
  ArrowDown: () => visibleSelection() && actions.shift(state.selected, 1),
};

/** @type {(event: KeyboardEvent) => (() => unknown) | false | undefined} */
function commandFor(event) {
  const { key, code, altKey, shiftKey, repeat } = event;
  const target = /** @type {Element} */ (event.target);
  // AltGr, which types letters on many keyboards, arrives as Ctrl and Alt together.
  const withControl = (event.ctrlKey || event.metaKey) && !altKey;
  const inField = target.matches("textarea, input, select");
  if (key === "Escape") return leave;
  if (withControl && key === "Enter") return !repeat && actions.toggleChecked;
  if (withControl && /^[zy]$/i.test(key)) {
    const isFieldsOwn = target.matches("input") || (inField && queue.draft);
    return !isFieldsOwn && (shiftKey || key === "y" ? redo : undo);
  }
  if (inField) return target.id === "search" && key === "Enter" && (() => byId("scroller").focus());
  if (altKey && !event.ctrlKey) return !repeat && WITH_ALT[code];
  if (event.timeStamp - strayTime < TYPING_PAUSE_MS) return undefined;
  if (key === "Enter") return !repeat && (target === viewer || (state.tool && !target.matches("button, a"))) && enter;
  if (target === viewer && key in ARROWS) return () => arrow(event);
  // A Mac's keyboard has no Delete.
  if (target === viewer && (key === "Delete" || (withControl && key === "Backspace"))) {
    return !repeat && visibleSelection() && (() => actions.remove(state.selected));
  }
  if (withControl) return undefined;
  return /^[1-9]$/.test(key) || (digits && key === "0") ? () => typeDigit(key) : PLAIN[key];
}

addEventListener("keydown", (event) => {
  if (!state.view || isComposing(event) || byId("keys").hasAttribute("open")) return;
  const isDigit = /^\d$/.test(event.key);
  if (!isDigit) finishDigits();
  const command = commandFor(event);
  const isLetter = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (command) {
    event.preventDefault();
    command();
  } else if (isLetter && !(/** @type {Element} */ (event.target).matches("textarea, input, select"))) {
    strayTime = event.timeStamp;
    show({ said: "Click a field to type in it. ? lists the keys." });
  }
  if (isLetter) hasPointed = isDigit && Boolean(command);
});

addEventListener("keyup", ({ key, target }) => {
  if (!(key in ARROWS && target === viewer)) return;
  const nudged = queue.draft;
  nudgePause = setTimeout(() => queue.draft === nudged && commit(), NUDGE_PAUSE_MS);
});

addEventListener("pointerdown", () => {
  [strayTime, hasPointed] = [-Infinity, true];
});
viewer.addEventListener("blur", commit);
