// What is on the screen. Whatever changes it calls `redraw`.

/** @import { Box, Dataset, Faces, Listing, Part, Selection, View } from "./types.js" */

export const state = {
  /** @type {Dataset} */
  dataset: null,
  /** @type {View} The open page as the server has it. `page.js` lays the unsaved edits over it. */
  view: null,
  /** @type {Listing} */
  listing: null,
  /** @type {Faces} Set while the cast is shown in place of the captions. */
  faces: null,
  /** @type {Selection} */
  selected: null,
  /** @type {Part | "order" | null} What a drag adds, or that clicks set the order. */
  tool: null,
  /** @type {string[]} The panels clicked so far, while the order is being set. */
  picked: [],
  /** @type {Box} The box that is being drawn. */
  sketch: null,
  /** @type {Box} The part of the page in sight, if it is not the whole. */
  camera: null,
  /** What the latest change did. */
  said: "",
  /** @type {Record<string, string>} By what failed. Each goes when that next succeeds. */
  errors: {},
};

let draw = () => {};
let isDue = false;
let isClicking = false;

/** @param {() => void} drawAll */
export function drawWith(drawAll) {
  draw = drawAll;
}

export function drawNow() {
  isDue = false;
  draw();
}

export function redraw() {
  if (!isDue) queueMicrotask(() => isDue && !isClicking && drawNow());
  isDue = true;
}

/** @param {Partial<typeof state>} changes */
export function show(changes) {
  Object.assign(state, changes);
  redraw();
}

/** @type {(what: string, message: string | null) => void} */
export function setError(what, message) {
  if ((state.errors[what] ?? null) === message) return;
  if (message) state.errors[what] = message;
  else delete state.errors[what];
  redraw();
}

/** @type {PromiseWithResolvers<void>} */
let press = null;

/** The server's replies wait for this, so that a click or a drag acts on the page that it began on. */
export async function released() {
  while (press) await press.promise;
}

// Nothing moves between the press and the release of a button, or the click would be lost.
addEventListener("pointerdown", (event) => {
  const isOn = (/** @type {string} */ selector) =>
    event.button === 0 && Boolean(/** @type {Element} */ (event.target).closest(selector));
  isClicking = isOn("button, a");
  if (isOn("button, a, #viewer")) press ??= Promise.withResolvers();
});
for (const end of ["pointerup", "pointercancel", "dragend", "contextmenu", "blur"]) {
  addEventListener(end, () => {
    const ended = press;
    [isClicking, press] = [false, null];
    setTimeout(() => {
      ended?.resolve();
      if (isDue) drawNow();
    });
  });
}
