// Drawing the page with its overlays, and their legend.

/** @import { Box, Doc, Item, Panel } from "./types.js" */
/** @import { Description, Props } from "./dom.js" */
import { picture } from "./api.js";
import { around, centre, clamp } from "./boxes.js";
import { fit, inSight, unit, viewer, zoom } from "./camera.js";
import { button, byId, classes, h, render } from "./dom.js";
import { numberPlaces } from "./numbers.js";
import { colourOf, nameOf, namesIn, selectedBox } from "./page.js";
import { same } from "./paths.js";
import { isShown, setShown } from "./settings.js";
import { state } from "./state.js";

const [NUMBER_RADIUS, HANDLE_RADIUS] = [11, 4.5]; // In the screen's pixels.
export const OVERLAYS = {
  panels: "Panels",
  numbers: "Numbers",
  texts: "Texts",
  speakers: "Speakers",
  characters: "Characters",
  bubbles: "Bubbles",
};

/** @type {(box: Box, props?: Props, ...children: Description[]) => Description} */
const rect = ([x, y, right, bottom], props, ...children) =>
  h("rect", { x, y, width: right - x, height: bottom - y, ...props }, ...children);

/** @type {(document: Doc, panels: Panel[]) => void} */
export function drawViewer(document, panels) {
  const { width, height, image } = state.view;
  const [left, top, right, bottom] = inSight();
  viewer.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
  viewer.setAttribute("class", classes({ drawing: state.tool, zoomed: state.camera, excluded: document.excluded }));
  /** @type {Record<string, () => Description[]>} */
  const layers = {
    bubbles: () => bubbles(document),
    panels: () => panels.map((panel) => outline(panel, document)),
    characters: () => Object.values(document.characters).flatMap((figure) => character(figure, document)),
    texts: () =>
      Object.values(document.texts).map(({ box, speakers }) => rect(box, { "--colour": colourOf(speakers?.[0]) })),
    speakers: () => panels.flatMap((panel) => panel.texts.flatMap((key) => speakerLines(key, panel, document))),
    numbers: () => numbers(document, panels),
  };
  const selected = selectedBox(document);
  render(
    viewer,
    h("image", { href: picture({ name: image }), width, height }),
    Object.entries(layers).map(([name, shapes]) => isShown(name) && h("g", { key: name, class: name }, shapes())),
    selected &&
      h(
        "g",
        { key: "selected" },
        rect(selected, { class: "selected", "data-part": state.selected.part }),
        handles(selected),
      ),
    state.sketch && rect(state.sketch, { class: "sketch" }),
  );
  drawLegend(document);
}

/** @param {Doc} document */
function bubbles(document) {
  const { width, height, bubble_mask } = state.view;
  return [
    h("mask", { id: "mask" }, h("image", { href: picture({ name: bubble_mask }), width, height })),
    rect([0, 0, width, height], { class: "tint", mask: "url(#mask)" }),
    ...Object.values(document.bubbles).map(({ box }) => rect(box)),
  ];
}

/** @type {(panel: Panel, document: Doc) => Description} A box that has just moved has no outline yet. */
function outline({ id, polygon }, document) {
  const isStored = polygon && same(document.panels[id], state.view.document.panels[id]);
  return isStored ? h("polygon", { points: polygon.join(" ") }) : rect(document.panels[id].box);
}

/** @type {(figure: Item, document: Doc) => Description[]} */
function character({ name, box, face }, document) {
  const [props, title] = [{ "--colour": colourOf(name) }, h("title", {}, nameOf(name, document))];
  return [box && rect(box, props, title), face && rect(face, { ...props, rx: "50%", class: "face" }, title)];
}

/** @type {(key: string, panel: Panel, document: Doc) => Description[]} From the text's edge to each speaker in the panel. */
function speakerLines(key, panel, document) {
  const { box, speakers = [] } = document.texts[key];
  const figures = panel.characters.map((each) => document.characters[each]);
  return speakers.flatMap((name) => {
    const figure = figures.find((each) => each.name === name);
    if (!figure) return [];
    const [x2, y2] = centre(figure.face ?? figure.box);
    const line = h("line", { x1: clamp(x2, box[0], box[2]), y1: clamp(y2, box[1], box[3]), x2, y2 });
    return [h("g", { "--colour": colourOf(name) }, line, h("circle", { cx: x2, cy: y2, r: 2.5 * unit() }))];
  });
}

/** @type {(document: Doc, panels: Panel[]) => Description[]} */
function numbers(document, panels) {
  const radius = NUMBER_RADIUS * unit();
  const lettering = [...Object.values(document.texts), ...Object.values(document.bubbles)].map(({ box }) => box);
  const places = numberPlaces(
    panels.map(({ id }) => document.panels[id].box),
    lettering,
    radius,
    state.view.direction,
  );
  return panels.map(({ id }, index) => {
    const [[x, y], picked] = [places[index], state.picked.indexOf(id)];
    return h(
      "g",
      { "data-panel": id, class: classes({ waiting: state.tool === "order" && picked < 0 }) },
      h("circle", { cx: x, cy: y, r: radius }),
      h("text", { x, y, "font-size": 1.15 * radius }, String((picked < 0 ? index : picked) + 1)),
    );
  });
}

/** @param {Box} selected They lie mostly outside it, so that they hide little of a small text. */
function handles(selected) {
  const box = selected.map((edge, side) => edge + (side < 2 ? -0.6 : 0.6) * HANDLE_RADIUS * unit());
  const [x, y] = centre(box);
  const [xs, ys] = [
    { w: box[0], "": x, e: box[2] },
    { n: box[1], "": y, s: box[3] },
  ];
  return Object.entries(ys).flatMap(([row, y]) =>
    Object.entries(xs).map(
      ([column, x]) => (row || column) && rect(around([x, y], HANDLE_RADIUS * unit()), { "data-handle": row + column }),
    ),
  );
}

/** @param {Doc} document */
function drawLegend(document) {
  const people = namesIn([...Object.values(document.characters), ...Object.values(document.texts)]);
  render(
    byId("overlays"),
    Object.entries(OVERLAYS).map(([name, label]) =>
      button([h("i", { class: name }), label], () => setShown("overlays", name, !isShown(name)), {
        "aria-pressed": isShown(name),
        repeats: true,
      }),
    ),
  );
  render(
    byId("people"),
    people.map((name) => h("span", { class: "name", "--colour": colourOf(name) }, nameOf(name, document))),
  );
  render(
    byId("zoom"),
    button("+", () => zoom(1.5), { title: "Zoom in", repeats: true }),
    button("−", () => zoom(1 / 1.5), { title: "Zoom out", repeats: true }),
    button("Fit", fit, { title: "Show the whole page (0)" }),
  );
}
