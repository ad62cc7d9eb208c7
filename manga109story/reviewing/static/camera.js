// Zooming and panning the page.

import { centre, clamp } from "./boxes.js";
import { show, state } from "./state.js";

const MOST_ZOOM = 16;

export const viewer = /** @type {SVGSVGElement} */ (document.querySelector("#viewer"));

/** The part of the page that is in sight. */
export const inSight = () => state.camera ?? [0, 0, state.view.width, state.view.height];

/** The page's pixels for each of the screen's. */
export function unit() {
  const [left, top, right, bottom] = inSight();
  return Math.max((right - left) / viewer.clientWidth, (bottom - top) / viewer.clientHeight);
}

/** @param {MouseEvent} event */
export function pointOf({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(viewer.getScreenCTM().inverse());
  return [x, y];
}

/** @type {(factor: number, fixed?: number[]) => void} */
export function zoom(factor, fixed = centre(inSight())) {
  const box = inSight();
  const now = state.view.width / (box[2] - box[0]);
  const wanted = clamp(now * factor, 1, MOST_ZOOM);
  show({
    camera: wanted === 1 ? null : box.map((edge, side) => fixed[side % 2] + ((edge - fixed[side % 2]) * now) / wanted),
  });
}

/** @type {(dx: number, dy: number) => void} The middle of the screen stays on the page. */
export function pan(dx, dy) {
  if (!state.camera) return;
  const [x, y] = centre(state.camera);
  const by = [clamp(dx, -x, state.view.width - x), clamp(dy, -y, state.view.height - y)];
  show({ camera: state.camera.map((edge, side) => edge + by[side % 2]) });
}

export const fit = () => show({ camera: null });
