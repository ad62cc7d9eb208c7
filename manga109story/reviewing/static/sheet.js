// The table beside the page: a row for each panel and a column for each caption set.

/** @import { Column, Page, PageView, Panel, Texts } from "./types.js" */
import { byId, castColours, html, tag } from "./dom.js";

/**
 * @typedef {object} Actions
 * @property {(id: string | null) => void} select
 * @property {(id: string, step: number) => void} shift
 * @property {(id: string) => void} remove
 * @property {() => void} save
 */

export const STORY = "";

export class Sheet {
  /** @type {Cell[]} */
  #cells = [];
  #shape = "";
  /** @type {string | null} */
  #lastSet = null;
  /** @type {string | null} */
  #newestSet = null;

  /** @param {Actions} actions */
  constructor(actions) {
    this.actions = actions;
  }

  /**
   * @param {PageView} view
   * @param {string | null} selected
   */
  show({ page, columns, marks }, selected) {
    // Building the table again would take the caret from somebody who is typing.
    const shape = JSON.stringify([page.id, page.panels, columns.map(({ name, captioner }) => [name, captioner])]);
    if (shape !== this.#shape) this.#build(page, columns);
    this.#shape = shape;
    this.#newestSet = columns.findLast(({ captioner }) => captioner).name;
    for (const cell of this.#cells) cell.show(columns.find(({ name }) => name === cell.captions));
    for (const body of byId("sheet").tBodies) body.classList.toggle("selected", body.dataset.panel === selected);
    const notes = marks.filter(({ kind }) => kind !== "corrected");
    byId("marks").replaceChildren(
      ...notes.map(({ kind, captions, note }) => html("li", {}, tag(kind), captions && html("b", {}, `${captions}: `), note)),
    );
  }

  /** The cells whose text has not been saved. */
  get unsaved() {
    return this.#cells.filter((cell) => cell.unsaved);
  }

  /**
   * Put the caret in a panel's caption: in the set last typed in, or else the newest that has the page.
   * @param {string} key
   */
  focus(key) {
    /** @param {string | null} name */
    const inSet = (name) => this.#cells.find((cell) => cell.key === key && cell.captions === name);
    (inSet(this.#lastSet) ?? inSet(this.#newestSet))?.input.focus();
  }

  reveal() {
    byId("sheet").querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Page} page
   * @param {Column[]} columns
   */
  #build(page, columns) {
    const kept = this.#cells.filter((cell) => cell.page === page.id);
    const typing = kept.find(({ input }) => input === document.activeElement);
    this.#cells = [];
    /** @type {(key: string, heading: HTMLElement, label: string) => HTMLElement} */
    const body = (key, heading, label) => {
      const cells = columns.map(
        ({ name }) => kept.find((old) => old.key === key && old.captions === name) ?? this.#cell(page.id, key, name),
      );
      for (const cell of cells) cell.input.setAttribute("aria-label", `${label}, ${cell.captions}`);
      this.#cells.push(...cells);
      const top = html("tr", {}, html("th", { colspan: columns.length }, heading));
      return html("tbody", { "data-panel": key }, top, html("tr", {}, cells.map(({ element }) => element)));
    };
    const names = columns.map(({ name, captioner }) =>
      html("th", {}, name, captioner !== name && html("small", {}, captioner ?? "not captioned")),
    );
    byId("sheet").replaceChildren(
      html("thead", {}, html("tr", {}, names)),
      ...page.panels.map((panel, index) => body(panel.id, this.#heading(page, panel, index), `Panel ${index + 1}`)),
      body(STORY, html("div", {}, html("b", {}, "Story")), "Story"),
    );
    typing?.input.focus();
    if (!kept.length) byId("sheet").parentElement.scrollTop = 0;
  }

  /**
   * @param {string} page
   * @param {string} key
   * @param {string} captions
   */
  #cell(page, key, captions) {
    const cell = new Cell(page, key, captions);
    cell.input.addEventListener("focus", () => this.actions.select(key || null));
    cell.input.addEventListener("input", () => (this.#lastSet = captions));
    cell.input.addEventListener("blur", () => cell.unsaved && this.actions.save());
    return cell;
  }

  /**
   * @param {Page} page
   * @param {Panel} panel
   * @param {number} index
   */
  #heading(page, { id, characters, texts }, index) {
    const colour = castColours(page);
    /** @param {string} who */
    const name = (who) => html("span", { class: `name ${colour(who)}` }, who);
    const speaking = new Set((texts ?? []).flatMap((text) => text.speakers ?? []));
    const silent = [...new Set((characters ?? []).map((character) => character.name))].filter((who) => !speaking.has(who));
    const lines = (texts ?? []).map(({ text, speakers }) => html("span", {}, (speakers ?? []).map(name), html("q", {}, text)));
    /** @type {(sign: string, label: string, onclick: () => void) => HTMLElement} */
    const button = (sign, label, onclick) => html("button", { title: label, "aria-label": label, tabindex: -1, onclick }, sign);
    return html(
      "div",
      { onpointerdown: () => this.actions.select(id) },
      html("span", { class: "number" }, String(index + 1)),
      html("span", { class: "dialogue" }, lines, silent.length && html("span", { class: "silent" }, "silent: ", silent.map(name))),
      button("↑", `Read panel ${index + 1} earlier`, () => this.actions.shift(id, -1)),
      button("↓", `Read panel ${index + 1} later`, () => this.actions.shift(id, 1)),
      button("×", `Delete panel ${index + 1}`, () => this.actions.remove(id)),
    );
  }
}

class Cell {
  input = html("textarea", { rows: 2, placeholder: "No caption" });
  #original = html("small");
  element = html("td", {}, this.input, this.#original);
  saved = "";

  /**
   * @param {string} page
   * @param {string} key
   * @param {string} captions
   */
  constructor(page, key, captions) {
    this.page = page;
    this.key = key;
    this.captions = captions;
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") this.input.value = this.saved;
      this.input.blur();
    });
  }

  get unsaved() {
    return this.input.value !== this.saved;
  }

  /** @param {Column} column */
  show({ written, edited }) {
    /** @param {Texts} texts */
    const own = (texts) => (Object.hasOwn(texts, this.key) ? texts[this.key] : null);
    if (!this.unsaved) {
      this.input.value = own(edited) ?? own(written) ?? "";
      this.saved = this.input.value; // Read back, since a text area changes line endings.
    }
    this.element.classList.toggle("edited", own(edited) !== null);
    this.#original.textContent = own(edited) !== null && own(written) ? `Was: ${own(written)}` : "";
  }
}
