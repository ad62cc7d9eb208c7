// The open page with its unsaved edits, and what follows from it.

/** @import { Box, Doc, Edit, Panel, Selection } from "./types.js" */
import { area, overlap } from "./boxes.js";
import { at, withSteps } from "./paths.js";
import { queue } from "./queue.js";
import { state } from "./state.js";

export const STORY = ""; // The story's key among panel ids.
const GOLDEN_ANGLE = 137.508; // Hues this far apart stay distinct for longest.

/** @param {Edit | null} edit A build may give a page's id to another picture. */
export const isOfOpenPage = (edit) => edit?.page === state.view.id && edit.image === state.view.image;

/** @returns {Doc} */
export function openDocument() {
  const own = [...queue.edits, queue.draft].filter((edit) => isOfOpenPage(edit) && !edit.problem);
  let document = state.view.document;
  for (const { steps } of own) {
    const keepsCheck = steps.some(({ path }) => ["checked", "cast", "excluded"].includes(path[0]));
    // New words take the check from their own set, and any other change from all.
    const left = document.checked?.filter((name) =>
      steps.every(({ path }) => path[0] === "captions" && path[1] !== name),
    );
    document = withSteps(keepsCheck ? document : { ...document, checked: left?.length ? left : undefined }, steps);
  }
  return document;
}

/** @type {(keys: string[], order: string[]) => string[]} Keys that the order lacks come last. */
const inOrder = (keys, order) => [...new Set([...order.filter((key) => keys.includes(key)), ...keys])];

/**
 * The panels in reading order, with what each holds. What the server has not placed yet goes where most of it lies.
 * @type {(document: Doc) => Panel[]}
 */
export function panelsOf(document) {
  const known = state.view.panels;
  const ids = inOrder(Object.keys(document.panels), document.order ?? known.map(({ id }) => id));

  /** @type {(part: "texts" | "characters", order: string[]) => Map<string, string[]>} */
  function held(part, order) {
    return Map.groupBy(inOrder(Object.keys(document[part]), order), (key) => {
      const { box, face } = document[part][key];
      const share = (/** @type {string} */ id) => area(overlap(document.panels[id].box, box ?? face));
      const placed = known.find((panel) => ids.includes(panel.id) && panel[part].includes(key));
      return placed?.id ?? ids.toSorted((a, b) => share(b) - share(a))[0];
    });
  }

  const texts = held("texts", document.text_order ?? known.flatMap((panel) => panel.texts));
  const characters = held("characters", []);
  return ids.map((id) => ({
    id,
    polygon: known.find((panel) => panel.id === id)?.polygon,
    texts: texts.get(id) ?? [],
    characters: characters.get(id) ?? [],
  }));
}

/** @type {(document: Doc, selection: Selection | null) => Box | null} */
export const boxOf = (document, selection) =>
  selection && at(document, [selection.part, selection.key, selection.field]);

/** @param {Doc} document The selection's box, if it is in sight. A tool hides it, and another tab may delete it. */
export const selectedBox = (document) => (state.tool ? null : boxOf(document, state.selected));

export const visibleSelection = () => (selectedBox(openDocument()) ? state.selected : null);

/** @type {(selection: Pick<Selection, "part" | "key">, document?: Doc) => string} As in "Moved panel 3". */
export function called({ part, key }, document = openDocument()) {
  const { text, name } = document[part][key];
  if (part === "panels") return `panel ${panelsOf(document).findIndex(({ id }) => id === key) + 1}`;
  if (part === "texts") return text ? `the text “${text.replaceAll("\n", " ").slice(0, 24)}”` : "a text";
  return part === "characters" ? nameOf(name, document) : "a bubble";
}

/** @type {(name: string, document: Doc) => string} The cast's English name, or else the source's. */
export const nameOf = (name, document) =>
  document.cast[state.view.cast.find((member) => member.name === name)?.key]?.english ?? name;

/** @param {string | undefined} name A character's colour is the same throughout the book. Others are grey. */
export function colourOf(name) {
  const place = state.view.cast.findIndex((member) => member.name === name);
  return place < 0 ? "#70737c" : `oklch(${[0.52, 0.6, 0.44][place % 3]} 0.17 ${(265 + place * GOLDEN_ANGLE) % 360})`;
}

/** @type {(items: import("./types.js").Item[]) => string[]} The names of those who are drawn or speak. */
export const namesIn = (items) => [...new Set(items.flatMap(({ name, speakers }) => name ?? speakers ?? []))];
