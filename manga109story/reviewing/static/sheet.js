// The right column: each panel's characters and dialogue, and its caption in each set.

/** @import { Doc, Panel, Part } from "./types.js" */
/** @import { Child, Description } from "./dom.js" */
import { remove, select, shift } from "./actions.js";
import { castSheet } from "./cast.js";
import { button, byId, classes, h, render } from "./dom.js";
import { draft } from "./editing.js";
import { field, focusField, trimmed } from "./fields.js";
import { loadList, showCast } from "./navigation.js";
import { called, colourOf, nameOf, STORY } from "./page.js";
import { at } from "./paths.js";
import { marked } from "./search.js";
import { allSets, setShown, shownSets } from "./settings.js";
import { drawNow, show, state } from "./state.js";

/** @type {(part: Part, key: string) => boolean} */
const isSelected = (part, key) => state.selected?.part === part && state.selected.key === key;

/** @type {(document: Doc, panels: Panel[]) => void} */
export function drawSheet(document, panels) {
  const sets = shownSets();
  render(
    byId("sets"),
    button("Captions", () => show({ faces: null }), { role: "tab", "aria-selected": !state.faces }),
    button("Cast", showCast, { role: "tab", "aria-selected": Boolean(state.faces) }),
    !state.faces && [h("small", {}, "Show"), ...allSets().map((name) => setSwitch(name, sets.includes(name)))],
  );
  byId("sheet").style.setProperty("--sets", String(sets.length));
  if (state.faces) return render(byId("sheet"), castSheet(document));
  const story = h("div", { class: "head" }, h("b", {}, "Story"));
  render(
    byId("sheet"),
    h("div", { class: "cells titles" }, sets.map(title)),
    panels.map((panel, index) => section(panel, index + 1, document)),
    h(
      "section",
      { key: "story" },
      story,
      h(
        "div",
        { class: "cells" },
        sets.map((name) => cell(name, STORY, document)),
      ),
    ),
  );
}

/** @type {(name: string, isShown: boolean) => Description} */
function setSwitch(name, isShown) {
  const toggle = () => {
    setShown("sets", name, !isShown);
    loadList();
  };
  return button(name, toggle, { key: name, class: "pill", "aria-pressed": isShown, repeats: true });
}

/** @param {string} name */
function title(name) {
  const { captioner, covered } = state.view.columns[name];
  const isDefault = name === state.dataset.default;
  return h(
    "div",
    { key: name },
    h("b", {}, name, " "),
    isDefault && h("span", { class: "tag default", title: "The set that load_dataset gives" }, "default"),
    h("small", {}, covered ? captioner !== name && captioner : "lacks this page"),
  );
}

/** @type {(panel: Panel, number: number, document: Doc) => Description} */
function section({ id, texts, characters }, number, document) {
  const panel = { part: /** @type {const} */ ("panels"), key: id };
  /** @type {(part: Part, key: string, label: Child[], props: object) => Description} */
  const selector = (part, key, label, props) =>
    button(label, () => select(part, key), { key: `${part} ${key}`, "aria-pressed": isSelected(part, key), ...props });
  /** @param {string} name */
  const chip = (name) => h("span", { class: "name", title: name, "--colour": colourOf(name) }, nameOf(name, document));
  const line = (/** @type {string} */ key) => {
    const { text, speakers = [] } = document.texts[key];
    return selector("texts", key, [...speakers.map(chip), h("span", { lang: "ja" }, marked(text || "(no words)"))], {
      class: "line",
    });
  };
  return h(
    "section",
    { key: `${state.view.id} ${id}`, class: classes({ selected: isSelected("panels", id) }) },
    h(
      "div",
      { class: "head" },
      selector("panels", id, [String(number)], { class: "number", "aria-label": `Panel ${number}` }),
      h(
        "div",
        {},
        characters.map((key) =>
          selector("characters", key, [chip(document.characters[key].name)], { class: "figure" }),
        ),
      ),
      button("↑", () => shift(panel, -1), { title: `Read panel ${number} earlier` }),
      button("↓", () => shift(panel, 1), { title: `Read panel ${number} later` }),
      button("×", () => remove(panel), { title: `Delete panel ${number}` }),
    ),
    h("div", { class: "dialogue" }, texts.map(line)),
    h(
      "div",
      { class: "cells" },
      shownSets().map((name) => cell(name, id, document)),
    ),
  );
}

/** @type {(name: string, key: string, document: Doc) => Description} */
function cell(name, key, document) {
  const [path, column] = [["captions", name, key], state.view.columns[name]];
  const [written, edited, match] = [at(column.written, [key]) ?? "", at(document, path), at(column.matches, [key])];
  const what = key === STORY ? "the story" : `the caption of ${called({ part: "panels", key }, document)}`;
  /** @param {string} typed */
  function write(typed) {
    const text = trimmed(typed) === written ? "" : trimmed(typed);
    draft(
      `${text ? "Edited" : "Reset"} ${what} in ${name}`,
      [[path, text || null]],
      key === STORY ? undefined : ["panels", key],
    );
  }
  const onfocus = () => (key === STORY ? show({ selected: null }) : select("panels", key));
  const isScored = match !== null && edited === at(state.view.document, path);
  return h(
    "div",
    { key: name, class: classes({ edited }) },
    field(`${name} ${key}`, edited ?? written, write, {
      "aria-label": `${name}: ${what}`,
      placeholder: written || "No text",
      onfocus,
    }),
    isScored &&
      h("small", { class: "match", title: "How well the caption fits the picture" }, `match ${match.toFixed(2)}`),
    edited && written && h("small", { class: "written", title: written }, `Was: ${written}`),
  );
}

/** @param {string} key A panel's id, or STORY. It is edited in the default set. */
export function editCaption(key) {
  const name = state.dataset.default;
  if (!shownSets().includes(name)) setShown("sets", name, true);
  show({ faces: null });
  focusField(`${name} ${key}`);
}

export function revealSelected() {
  drawNow();
  const chosen = byId("sheet").querySelector("section.selected, section [aria-pressed=true]");
  chosen?.scrollIntoView({ block: "nearest" });
}
