// What a person can do to the open page, each as an edit that says what it does.

/** @import { Box, Item, Part, Selection } from "./types.js" */
/** @import { Values } from "./editing.js" */
import { picture } from "./api.js";
import { iou } from "./boxes.js";
import { change, draft } from "./editing.js";
import { called, nameOf, openDocument, panelsOf } from "./page.js";
import { at } from "./paths.js";
import { shownSets } from "./settings.js";
import { show, state } from "./state.js";

const SAME_PANEL = 0.7; // The IoU from which a panel that is drawn again keeps its id, and so its captions.
export const CATCH_ALL = "Others";
/** @type {Record<string, string[]>} The keys of a document that hold each part. */
export const PARTS = {
  panels: ["panels", "order"],
  texts: ["texts", "text_order"],
  characters: ["characters"],
  bubbles: ["bubbles"],
  flags: ["flags"],
};

/** @type {(part: Part, key: string) => void} */
export function select(part, key) {
  show({ selected: { part, key, field: openDocument()[part][key].box ? "box" : "face" } });
}

/** @param {typeof state.tool} tool */
export const toggleTool = (tool) => show({ tool: state.tool === tool ? null : tool, picked: [], sketch: null });

/** @type {(selection: Selection, box: Box, verb: string) => void} It is sent at the next `commit`. */
export function place({ part, key, field }, box, verb) {
  draft(
    `${verb} ${field === "face" ? "the face of " : ""}${called({ part, key })}`,
    [[[part, key, field], box]],
    [part, key],
  );
}

/** @type {(part: Part, key: string, isAdded: boolean) => Values} An order that a person chose follows what it orders. */
function reordered(part, key, isAdded) {
  const path = PARTS[part].slice(1);
  /** @type {string[]} */
  const order = path.length ? at(openDocument(), path) : null;
  return order ? [[path, [...order.filter((each) => each !== key), ...(isAdded ? [key] : [])]]] : [];
}

/** @type {(part: Part, box: Box) => void} */
export function add(part, box) {
  const present = openDocument()[part];
  const [lost] = Object.entries(part === "panels" ? state.view.built.panels : {}).find(
    ([id, panel]) => !present[id] && iou(panel.box, box) >= SAME_PANEL,
  ) ?? [`added-${crypto.randomUUID().slice(0, 8)}`];
  /** @type {Record<Part, Item>} */
  const items = { panels: {}, texts: { text: "" }, characters: who(CATCH_ALL), bubbles: { form: "oval" } };
  change(`Added a ${part.slice(0, -1)}`, [[[part, lost], { box, ...items[part] }], ...reordered(part, lost, true)]);
  show({ tool: null, sketch: null });
  select(part, lost);
}

/** @param {Pick<Selection, "part" | "key">} selection */
export function remove({ part, key }) {
  if (part === "panels" && Object.keys(openDocument().panels).length === 1) {
    return show({ said: "A page needs at least one panel. Add another first, or exclude the page." });
  }
  change(`Deleted ${called({ part, key })}`, [[[part, key], null], ...reordered(part, key, false)]);
  show({ selected: null });
}

/** @type {(selection: Pick<Selection, "part" | "key">, step: number) => void} A text stays within its panel. */
export function shift({ part, key }, step) {
  const panels = panelsOf(openDocument());
  const groups = part === "panels" ? [panels.map(({ id }) => id)] : panels.map(({ texts }) => texts);
  const group = groups.find((keys) => keys.includes(key));
  const other = group?.[group.indexOf(key) + step];
  if (other === undefined) return;
  const order = groups.flat().map((each) => (each === key ? other : each === other ? key : each));
  change(`Put ${called({ part, key })} ${step < 0 ? "earlier" : "later"} in the order`, [[[PARTS[part][1]], order]]);
}

/** @param {string} id The panel that is read next, while the order is being set. */
export function pick(id) {
  show({ picked: [...new Set([...state.picked, id])] });
  if (state.picked.length === panelsOf(openDocument()).length) finishOrder();
}

export function finishOrder() {
  const order = new Set([...state.picked, ...panelsOf(openDocument()).map(({ id }) => id)]);
  change("Set the order of the panels", [[["order"], [...order]]]);
  toggleTool(null);
}

/** @param {string} name A character's fields. A name that the book lacks makes a new member of its cast. */
function who(name) {
  const known = [...state.view.cast, ...Object.values(state.view.built.characters)];
  return { name, id: known.find((each) => each.name === name && each.id)?.id ?? `added-${name}` };
}

/** @type {(key: string, name: string) => void} */
export function setCharacter(key, name) {
  const [document, path] = [openDocument(), ["characters", key]];
  const said = `Changed ${called({ part: "characters", key })} to ${nameOf(name, document)}`;
  change(said, [[path, { ...document.characters[key], ...who(name) }]], path);
}

/** @param {string} key */
export function toggleFace(key) {
  const { box, face } = openDocument().characters[key];
  const [left, top, right, bottom] = box;
  const head = [left, top, right, Math.min(bottom, top + right - left)];
  const said = `${face ? "Deleted" : "Added"} the face of ${called({ part: "characters", key })}`;
  change(said, [[["characters", key, "face"], face ? null : head]], ["characters", key]);
  show({ selected: { part: "characters", key, field: face ? "box" : "face" } });
}

/** @type {(list: string[], item: string) => string[]} */
const toggled = (list, item) => (list.includes(item) ? list.filter((each) => each !== item) : [...list, item]);

/** @type {(key: string, name: string) => void} */
export function toggleSpeaker(key, name) {
  const document = openDocument();
  const speakers = toggled(document.texts[key].speakers ?? [], name);
  const said = `${nameOf(name, document)} ${speakers.includes(name) ? "now" : "no longer"} says ${called({ part: "texts", key })}`;
  change(said, [[["texts", key, "speakers"], speakers]], ["texts", key]);
}

/** @type {(key: string, form: string) => void} */
export const setForm = (key, form) =>
  change(`Made a bubble ${form}`, [[["bubbles", key, "form"], form]], ["bubbles", key]);

/** A person's verdict, or else all that any captioner reported. */
export const flags = () =>
  openDocument().flags ?? [...new Set(Object.values(state.view.columns).flatMap((column) => column.flags))];

/** @param {string} flag */
export function toggleFlag(flag) {
  const now = toggled(flags(), flag).sort();
  change(`${now.includes(flag) ? "Set" : "Cleared"} the flag “${flag}” in every set`, [[["flags"], now]]);
}

export function toggleExcluded() {
  const { excluded } = openDocument();
  change(excluded ? "Took the page back into the dataset" : "Excluded the page", [[["excluded"], !excluded]]);
}

export function isChecked() {
  const { checked } = openDocument();
  return Boolean(checked) && shownSets().every((name) => checked.includes(name));
}

/** The edit also sets all that is shown to the value that it has, so it is refused if any of that has changed. */
export function toggleChecked() {
  const [document, sets, wasChecked] = [openDocument(), shownSets(), isChecked()];
  if (!wasChecked && state.faces) return show({ faces: null, said: "Not checked yet. Look at the captions first." });
  if (!wasChecked && !picture({ name: state.view.image })) {
    return show({ said: "Not checked yet. The picture has not arrived." });
  }
  const shown = [
    ...Object.values(PARTS).flatMap((keys) => keys.map((key) => [key])),
    ...sets.flatMap((name) => [
      ["captions", name],
      ["versions", name],
    ]),
  ];
  const said = wasChecked ? "Took back the check" : `Marked the page as checked, with ${sets.join(", ")}`;
  /** @type {Values} */
  const guards = shown.map((path) => [path, at(document, path)]);
  const checked = wasChecked ? null : [...new Set([...(document.checked ?? []), ...sets])];
  change(said, [[["checked"], checked], ...guards]);
}

/** @param {string} part */
export function reset(part) {
  change(
    `Reset the ${part}`,
    PARTS[part].map((key) => [[key], at(state.view.built, [key])]),
  );
}
