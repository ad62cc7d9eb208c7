// The mouse on the page. A click selects. A drag moves only what is selected, and otherwise pans.

/** @import { Part, Selection } from "./types.js" */
import { add, pick, place } from "./actions.js";
import { area, between, holds, moved, resized } from "./boxes.js";
import { pan, pointOf, viewer, zoom } from "./camera.js";
import { cancel, commit } from "./editing.js";
import { focusField } from "./fields.js";
import { boxOf, openDocument, selectedBox } from "./page.js";
import { isShown } from "./settings.js";
import { revealSelected } from "./sheet.js";
import { show, state } from "./state.js";

const SLOP = 4; // Screen pixels that a click may move.
const WHEEL_DOUBLES = 300; // The wheel's distance that doubles the zoom.
/** @type {Part[]} */
const PARTS = ["texts", "characters", "bubbles", "panels"];

/** @type {{from: PointerEvent, move: (to: number[]) => void, hasMoved: boolean}} */
let drag = null;

/** @type {(point: number[], parts: Part[]) => Selection[]} What lies under a point, the smallest first. */
function under(point, parts) {
  const document = openDocument();
  const fields = /** @type {const} */ (["box", "face"]);
  return parts
    .flatMap((part) => Object.keys(document[part]).flatMap((key) => fields.map((field) => ({ part, key, field }))))
    .filter((each) => boxOf(document, each) && holds(boxOf(document, each), point))
    .sort((a, b) => area(boxOf(document, a)) - area(boxOf(document, b)));
}

/** @param {PointerEvent} event Each click on one spot selects the next larger thing there. */
function click(event) {
  const numbered = /** @type {Element} */ (event.target).closest("[data-panel]")?.getAttribute("data-panel");
  /** @type {Selection[]} */
  const found = numbered
    ? [{ part: "panels", key: numbered, field: "box" }]
    : under(pointOf(event), state.tool ? ["panels"] : PARTS.filter(isShown));
  if (state.tool === "order" && found.length) pick(found[0].key);
  else if (!state.tool) {
    const isAgain = lastClick && Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < SLOP;
    const now = isAgain ? found.findIndex((each) => JSON.stringify(each) === JSON.stringify(state.selected)) : -1;
    show({ selected: found[(now + 1) % found.length] ?? null });
    revealSelected();
  }
  lastClick = event;
}
/** @type {PointerEvent} */
let lastClick = null;

/** @type {(event: PointerEvent) => (to: number[]) => void} What a drag does that begins with this event. */
function dragFrom(event) {
  const [from, { selected, tool, view }] = [pointOf(event), state];
  const box = selectedBox(openDocument());
  const handle = /** @type {Element} */ (event.target).getAttribute("data-handle");
  if (event.button === 0) {
    if (tool && tool !== "order") return (to) => show({ sketch: between(from, to, view) });
    if (handle) return ([x, y]) => place(selected, resized(box, handle, x - from[0], y - from[1], view), "Resized");
    // A panel may fill a zoomed view, and leave nothing else to pan by.
    if (box && holds(box, from) && !(state.camera && selected.part === "panels"))
      return ([x, y]) => place(selected, moved(box, x - from[0], y - from[1], view), "Moved");
  }
  return ([x, y]) => pan(from[0] - x, from[1] - y);
}

/** @type {(part: Part, box: import("./types.js").Box) => void} */
export function addAndEdit(part, box) {
  add(part, box);
  revealSelected();
  if (part === "texts") focusField(`text ${state.selected.key}`);
}

export function cancelDrag() {
  if (drag?.hasMoved) cancel();
  drag = null;
}

viewer.addEventListener("pointerdown", (event) => {
  if (!state.view || event.button === 2) return;
  viewer.focus();
  commit();
  drag = { from: event, move: dragFrom(event), hasMoved: false };
  viewer.setPointerCapture(event.pointerId);
});

viewer.addEventListener("pointermove", (event) => {
  if (!drag) return;
  drag.hasMoved ||= Math.hypot(event.x - drag.from.x, event.y - drag.from.y) > SLOP;
  if (drag.hasMoved) drag.move(pointOf(event));
});

viewer.addEventListener("pointerup", () => {
  if (drag && !drag.hasMoved && drag.from.button === 0) click(drag.from);
  else if (state.sketch && state.tool !== "order") addAndEdit(state.tool, state.sketch);
  commit();
  drag = null;
});

viewer.addEventListener("pointercancel", cancelDrag);

viewer.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    if (state.view) zoom(2 ** (-event.deltaY / WHEEL_DOUBLES), pointOf(event));
  },
  { passive: false },
);
