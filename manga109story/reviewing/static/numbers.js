// Where the panels' numbers go.

/** @import { Box } from "./types.js" */
import { area, around, overlap } from "./boxes.js";

const PLACES_ON_AN_EDGE = 8;

/**
 * For each panel, the place on its edge that hides least of the lettering and of other numbers. Of equal places, the one
 * nearest to where reading begins.
 * @type {(panels: Box[], lettering: Box[], radius: number, direction: string) => number[][]}
 */
export function numberPlaces(panels, lettering, radius, direction) {
  const taken = [...lettering];
  const hidden = (/** @type {number[]} */ point) =>
    taken.reduce((sum, box) => sum + area(overlap(box, around(point, radius))), 0);
  const shares = Array.from({ length: PLACES_ON_AN_EDGE + 1 }, (_, step) => step / PLACES_ON_AN_EDGE);
  return panels.map(([left, top, right, bottom]) => {
    const [first, last] = direction === "rtl" ? [right - radius, left + radius] : [left + radius, right - radius];
    const xs = shares.map((share) => first + share * (last - first));
    const ys = shares.map((share) => top + radius + share * (bottom - top - 2 * radius));
    const edges = [
      xs.map((x) => [x, ys[0]]),
      ys.map((y) => [first, y]),
      ys.map((y) => [last, y]),
      xs.map((x) => [x, ys.at(-1)]),
    ];
    const best = edges.flat().reduce((found, point) => (hidden(point) < hidden(found) ? point : found));
    taken.push(around(best, radius));
    return best;
  });
}
