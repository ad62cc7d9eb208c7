// The page's picture, with its panels, speakers and mask, and dragging on it.

/** @import { Box, Character, Page, Panel, Text } from "./types.js" */
import { byId, castColours, svg } from "./dom.js";

/**
 * @typedef {"select" | "add" | "order"} Mode
 *
 * @typedef {object} State
 * @property {Page} page
 * @property {string | null} selected The selected panel's id.
 * @property {Mode} mode
 * @property {string[]} picked The ids picked so far while ordering.
 *
 * @typedef {object} Actions
 * @property {(id: string | undefined) => void} pick
 * @property {(id: string, box: Box) => void} place
 * @property {(box: Box) => void} add
 */

const SMALLEST_BOX = 12; // Page pixels.
const CLICK_SLACK = 4; // Screen pixels. A shorter drag is a click.
// What a drag moves, as a factor for each of xmin, ymin, xmax and ymax.
const WHOLE = [1, 1, 1, 1];
/** @type {Record<string, number[]>} */
const HANDLES = {
  nw: [1, 1, 0, 0], n: [0, 1, 0, 0], ne: [0, 1, 1, 0], e: [0, 0, 1, 0],
  se: [0, 0, 1, 1], s: [0, 0, 0, 1], sw: [1, 0, 0, 1], w: [1, 0, 0, 0],
};

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.round(Math.min(Math.max(value, low), high));
/** @param {Box} box */
const rectangle = ([x, y, right, bottom]) => ({ x, y, width: right - x, height: bottom - y });
/** @param {Box} box */
const centre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
/** @param {Box} box */
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);
/** @type {(box: Box, by: number) => Box} */
const grown = ([left, top, right, bottom], by) => [left - by, top - by, right + by, bottom + by];
/** @type {(box: Box, point: number[]) => number[]} */
const nearest = (box, [x, y]) => [clamp(x, box[0], box[2]), clamp(y, box[1], box[3])];

/** @type {(box: Box, dx: number, dy: number, page: Page) => Box} */
export function moved([left, top, right, bottom], dx, dy, page) {
  dx = clamp(dx, -left, page.width - right);
  dy = clamp(dy, -top, page.height - bottom);
  return [left + dx, top + dy, right + dx, bottom + dy];
}

/** @type {(box: Box, dx: number, dy: number, page: Page, edges?: number[]) => Box} */
export function resized([left, top, right, bottom], dx, dy, page, edges = HANDLES.se) {
  return [
    edges[0] ? clamp(left + dx, 0, Math.max(left, right - SMALLEST_BOX)) : left,
    edges[1] ? clamp(top + dy, 0, Math.max(top, bottom - SMALLEST_BOX)) : top,
    edges[2] ? clamp(right + dx, left + SMALLEST_BOX, page.width) : right,
    edges[3] ? clamp(bottom + dy, top + SMALLEST_BOX, page.height) : bottom,
  ];
}

export class Viewer {
  #root = byId("viewer");
  #picture = svg("g");
  #speech = svg("g", { class: "speech" });
  #panels = svg("g");
  /** @type {State | null} */
  #state = null;

  /** @param {Actions} actions */
  constructor(actions) {
    this.actions = actions;
    this.#root.append(this.#picture, this.#speech, this.#panels);
    this.#root.addEventListener("pointerdown", (event) => event.button === 0 && this.#state && this.#press(event));
  }

  /** @param {State} state */
  show(state) {
    const { page, mode } = state;
    if (page.image !== this.#state?.page.image || page.bubble_mask !== this.#state.page.bubble_mask) {
      this.#picture.replaceChildren(...picture(page));
    }
    this.#state = state;
    this.#root.setAttribute("viewBox", `0 0 ${page.width} ${page.height}`);
    this.#root.dataset.mode = mode;
    this.#speech.replaceChildren(...speech(page));
    this.#panels.replaceChildren(...panels(state));
  }

  /** @param {PointerEvent} down */
  #press(down) {
    const { page, mode, selected } = this.#state;
    const { panel: id, handle } = /** @type {SVGElement} */ (down.target).dataset;
    const [x, y] = this.#point(down);
    if (mode === "add") {
      /** @type {(toX: number, toY: number) => Box} */
      const spanned = (toX, toY) => [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
      this.#drag(down, spanned, (box) => this.actions.add(resized(box, 0, 0, page)));
      return;
    }
    const edges = HANDLES[handle] ?? WHOLE;
    if (id !== selected || mode === "order") this.actions.pick(id);
    if (id === undefined || mode === "order") return;
    const { box } = page.panels.find((panel) => panel.id === id);
    const change = edges === WHOLE ? moved : resized;
    this.#drag(down, (toX, toY) => change(box, toX - x, toY - y, page, edges), (to) => this.actions.place(id, to));
  }

  /**
   * @param {PointerEvent} down
   * @param {(x: number, y: number) => Box} boxAt
   * @param {(box: Box) => void} drop
   */
  #drag(down, boxAt, drop) {
    const outline = svg("rect", { class: "dragged" });
    const listening = new AbortController();
    /** @type {<Name extends keyof WindowEventMap>(name: Name, listener: (event: WindowEventMap[Name]) => void) => void} */
    const on = (name, listener) => addEventListener(name, listener, { signal: listening.signal });
    const stop = () => {
      listening.abort();
      outline.remove();
    };
    /** @type {Box | null} */
    let box = null;
    on("pointermove", (event) => {
      if (!box && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < CLICK_SLACK) return;
      const [x, y] = this.#point(event);
      box = boxAt(x, y);
      for (const [name, value] of Object.entries(rectangle(box))) outline.setAttribute(name, String(value));
      this.#root.append(outline);
    });
    on("keydown", stop); // A key may turn the page under the pointer.
    on("pointercancel", stop);
    on("pointerup", () => {
      stop();
      if (box) drop(box);
    });
  }

  /** @param {PointerEvent} event */
  #point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#root.getScreenCTM().inverse());
    return nearest([0, 0, this.#state.page.width, this.#state.page.height], [x, y]);
  }
}

/**
 * The size of labels and handles, in page pixels.
 * @param {Page} page
 */
const unit = (page) => Math.max(page.width / 1.1, page.height) / 56;

/** @param {Page} page */
function picture({ image, bubble_mask, width, height }) {
  return [
    svg("image", { href: image, width, height }),
    svg("mask", { id: "bubbles" }, svg("image", { href: bubble_mask, width, height })),
    svg("rect", { class: "tint", mask: "url(#bubbles)", width, height }),
  ];
}

/** @param {Page} page */
function speech(page) {
  const colour = castColours(page);
  const size = unit(page);
  const everyone = page.panels.flatMap((panel) => panel.characters ?? []);
  const links = page.panels.flatMap((panel) =>
    (panel.texts ?? []).flatMap((text) => [
      svg("rect", { class: colour(text.speakers?.[0]), ...rectangle(grown(text.box, size / 4)) }),
      ...(text.speakers ?? []).flatMap((name) => {
        const speaker = closest(panel.characters ?? [], name, text) ?? closest(everyone, name, text);
        return speaker ? link(grown(text.box, size / 4), speaker.face ?? speaker.box, colour(name), size) : [];
      }),
    ]),
  );
  const people = everyone.flatMap(({ name, box, face }) => {
    const [left, , , bottom] = box ?? face;
    const label = { class: colour(name), x: left + size / 3, y: bottom - size / 3, "font-size": size };
    return [svg("rect", { class: colour(name), ...rectangle(box ?? face) }), svg("text", label, name)];
  });
  return [...links, ...people];
}

/** @type {(characters: Character[], name: string, text: Text) => Character | undefined} */
function closest(characters, name, text) {
  const [x, y] = centre(text.box);
  /** @param {Character} character */
  const away = ({ face, box }) => Math.hypot(centre(face ?? box)[0] - x, centre(face ?? box)[1] - y);
  return characters.filter((character) => character.name === name).sort((a, b) => away(a) - away(b))[0];
}

/** @type {(from: Box, to: Box, colour: string, size: number) => SVGElement[]} */
function link(from, to, colour, size) {
  const [x1, y1] = nearest(from, centre(to));
  const [x2, y2] = nearest(to, [x1, y1]);
  return [svg("line", { class: colour, x1, y1, x2, y2 }), svg("circle", { class: colour, cx: x2, cy: y2, r: size / 4 })];
}

/** @param {State} state */
function panels({ page, selected, mode, picked }) {
  const size = unit(page);
  // Small boxes go on top, so that an inset can be clicked.
  const boxes = page.panels
    .toSorted((a, b) => area(b.box) - area(a.box))
    .map(({ id, box }) => svg("rect", { class: id === selected ? "panel selected" : "panel", "data-panel": id, ...rectangle(box) }));
  const numbers = page.panels.map(({ id, box }, index) => {
    const [x, y] = [page.direction === "rtl" ? box[2] - size * 1.4 : box[0] + size * 1.4, box[1] + size * 1.4];
    const place = picked.indexOf(id);
    return svg(
      "g",
      { class: mode === "order" && place < 0 ? "badge waiting" : "badge" },
      svg("circle", { cx: x, cy: y, r: size, "data-panel": id }),
      svg("text", { x, y, "font-size": size * 1.3 }, String((place < 0 ? index : place) + 1)),
    );
  });
  const chosen = page.panels.find(({ id }) => id === selected);
  return [...boxes, ...numbers, ...(chosen ? handles(chosen, size * 0.35) : [])];
}

/** @type {(panel: Panel, reach: number) => SVGElement[]} */
function handles({ id, box }, reach) {
  return Object.entries(HANDLES).map(([name, edges]) => {
    const [x, y] = centre(box).map((middle, axis) => (edges[axis] ? box[axis] : edges[axis + 2] ? box[axis + 2] : middle));
    const square = rectangle(grown([x, y, x, y], reach));
    return svg("rect", { class: "handle", "data-panel": id, "data-handle": name, ...square });
  });
}
