// Arithmetic on boxes.

/** @import { Box } from "./types.js" */
/** @typedef {{width: number, height: number}} Size */

const SMALLEST = 4;

/** @param {Box} box */
export const area = ([left, top, right, bottom]) => Math.max(right - left, 0) * Math.max(bottom - top, 0);

/** @param {Box} box */
export const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

/** @type {(one: Box, other: Box) => Box} */
export const overlap = (one, other) => one.map((edge, side) => (side < 2 ? Math.max : Math.min)(edge, other[side]));

/** @type {(one: Box, other: Box) => number} */
export const iou = (one, other) => area(overlap(one, other)) / (area(one) + area(other) - area(overlap(one, other)));

/** @type {(box: Box, point: number[]) => boolean} */
export const holds = ([left, top, right, bottom], [x, y]) => left <= x && x <= right && top <= y && y <= bottom;

/** @type {(point: number[], radius: number) => Box} */
export const around = ([x, y], radius) => [x - radius, y - radius, x + radius, y + radius];

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/** @type {(box: Box, dx: number, dy: number, page: Size) => Box} It stays on the page. */
export function moved(box, dx, dy, { width, height }) {
  const by = [clamp(dx, -box[0], width - box[2]), clamp(dy, -box[1], height - box[3])].map(Math.round);
  return box.map((edge, side) => edge + by[side % 2]);
}

/** @type {(box: Box, handle: string, dx: number, dy: number, page: Size) => Box} `handle` is a compass point. */
export function resized([left, top, right, bottom], handle, dx, dy, { width, height }) {
  return [
    handle.includes("w") ? clamp(left + dx, 0, right - SMALLEST) : left,
    handle.includes("n") ? clamp(top + dy, 0, bottom - SMALLEST) : top,
    handle.includes("e") ? Math.min(Math.max(right + dx, left + SMALLEST), width) : right,
    handle.includes("s") ? Math.min(Math.max(bottom + dy, top + SMALLEST), height) : bottom,
  ].map(Math.round);
}

/** @type {(from: number[], to: number[], page: Size) => Box | null} Null if too little of it is on the page. */
export function between([x, y], [toX, toY], { width, height }) {
  const whole = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
  const box = overlap(whole, [0, 0, width, height]).map(Math.round);
  return Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST ? box : null;
}
