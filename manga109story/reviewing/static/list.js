// The list of pages, with its book chooser, search and filters. It fills book by book while the user works.

/** @import { Entry, MarkKind, PageView, Replies } from "./types.js" */
import { get, showError } from "./api.js";
import { LABELS, byId, html, pageName, tag } from "./dom.js";

/** @type {MarkKind[]} */
const DOUBTS = ["failed", "flagged", "stale", "order", "checks"]; // The gravest first.
const BATCH = 60; // Rows are added as the list scrolls: 21,000 at once would take seconds.
const TYPING_MS = 200;

/** @param {Entry} entry */
const doubt = ({ kinds, approved }) =>
  approved || kinds.includes("excluded")
    ? 0
    : DOUBTS.reduce((sum, kind) => 2 * sum + Number(kinds.includes(kind)), 0);

/** @type {(kind: string) => (entry: Entry) => boolean} */
const marked = (kind) => (entry) => entry.kinds.some((each) => each === kind);

/** @type {Record<string, (entry: Entry) => unknown>} */
const FILTERS = {
  All: () => true,
  Doubtful: doubt,
  ...Object.fromEntries(Object.entries(LABELS).map(([kind, label]) => [label, marked(kind)])),
};

export class PageList {
  /** @type {Replies["books"]} */
  #books = [];
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Entry[]} */
  #shown = []; // A page stays here after it is put right, so that "next" goes on from it.
  #filter = "All";
  /** @type {string | null} */
  #current = null;
  #load = 0;
  #progress = "";

  /** @param {(entry: Entry) => void} open */
  constructor(open) {
    this.open = open;
    let typing = 0;
    byId("search").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#fill(), TYPING_MS);
    });
    byId("book").addEventListener("change", () => {
      byId("book").blur();
      this.#current = null;
      byId("list").replaceChildren();
      this.#fill();
    });
    byId("list").addEventListener("scroll", () => {
      const { scrollTop, clientHeight, scrollHeight, children } = byId("list");
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#grow(children.length + BATCH);
    });
    for (const name of Object.keys(FILTERS)) {
      byId("filters").append(html("button", { onclick: () => this.#choose(name) }, `${name} `, html("b")));
    }
  }

  async start() {
    this.#books = await get("books");
    byId("book").append(...this.#books.map(({ title, pages }) => new Option(`${title} (${pages})`, title)));
    await this.#fill();
  }

  /**
   * The entry `step` places from the open page, if there is one.
   * @param {number} step
   */
  neighbour(step) {
    const index = this.#indexOfCurrent();
    return this.#shown[index < 0 ? 0 : index + step];
  }

  /**
   * Highlight the open page, and bring its tags up to date.
   * @param {PageView} view
   */
  follow({ page, marks, approved }) {
    this.#current = page.id;
    const entry = this.#entries.find(({ id }) => id === page.id);
    if (entry) Object.assign(entry, { kinds: [...new Set(marks.map(({ kind }) => kind))], approved });
    const index = this.#indexOfCurrent();
    byId("list").querySelector("[aria-current=true]")?.setAttribute("aria-current", "false");
    if (index >= 0 && index < byId("list").children.length + BATCH) {
      this.#grow(index + 1);
      byId("list").children[index].replaceWith(this.#row(entry));
      byId("list").children[index].scrollIntoView({ block: "nearest" });
    }
    this.#count();
  }

  #indexOfCurrent() {
    return this.#shown.findIndex(({ id }) => id === this.#current);
  }

  async #fill() {
    const load = ++this.#load;
    const titles = byId("book").value ? [byId("book").value] : this.#books.map(({ title }) => title);
    const search = byId("search").value;
    this.#entries = [];
    this.#shown = [];
    for (const [index, book] of titles.entries()) {
      const entries = (await get("pages", { book, search }).catch(showError)) ?? [];
      if (load !== this.#load) return;
      this.#entries.push(...entries);
      this.#progress = index + 1 < titles.length ? `, reading book ${index + 2} of ${titles.length}…` : "";
      this.#add(entries);
      if (!this.#current && this.#shown.length) this.#openFirst();
    }
  }

  /** @param {string} filter */
  #choose(filter) {
    this.#filter = filter;
    this.#shown = [];
    this.#current = null;
    byId("list").replaceChildren();
    this.#add(this.#entries);
    if (this.#shown.length) this.#openFirst();
  }

  #openFirst() {
    this.#current = this.#shown[0].id;
    byId("list").firstElementChild.setAttribute("aria-current", "true");
    this.open(this.#shown[0]);
  }

  /** @param {Entry[]} entries */
  #add(entries) {
    this.#shown.push(...entries.filter(FILTERS[this.#filter]));
    if (this.#filter === "Doubtful") this.#shown.sort((a, b) => doubt(b) - doubt(a));
    const rows = /** @type {HTMLCollectionOf<Element & {entry: Entry}>} */ (byId("list").children);
    const wanted = Math.max(rows.length, BATCH);
    const firstChanged = [...rows].findIndex((row, index) => row.entry !== this.#shown[index]);
    while (firstChanged >= 0 && rows.length > firstChanged) rows[firstChanged].remove();
    this.#grow(wanted);
    this.#count();
  }

  /** @param {number} length */
  #grow(length) {
    byId("list").append(...this.#shown.slice(byId("list").children.length, length).map((entry) => this.#row(entry)));
  }

  #count() {
    Object.entries(FILTERS).forEach(([name, passes], index) => {
      const button = byId("filters").children[index];
      const count = this.#entries.filter(passes).length;
      button.setAttribute("aria-pressed", String(name === this.#filter));
      button.classList.toggle("none", !count);
      button.lastChild.textContent = count.toLocaleString("en");
    });
    const count = this.#shown.length;
    byId("count").textContent = `${count.toLocaleString("en")} ${count === 1 ? "page" : "pages"}${this.#progress}`;
  }

  /** @param {Entry} entry */
  #row(entry) {
    const about = html(
      "div",
      {},
      html("strong", {}, entry.book),
      html("span", {}, pageName(entry), entry.approved && " ✓"),
      html("small", {}, entry.excerpt),
      html("div", {}, entry.kinds.map(tag)),
    );
    const thumbnail = html("img", { loading: "lazy", decoding: "async", alt: "", src: entry.image });
    const attributes = { "aria-current": entry.id === this.#current, onclick: () => this.open(entry) };
    return Object.assign(html("li", attributes, thumbnail, about), { entry });
  }
}
