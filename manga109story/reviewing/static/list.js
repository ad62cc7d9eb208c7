// The left column: the search, the filters and the list of pages. Only the entries in sight are drawn.

/** @import { Entry } from "./types.js" */
import { picture } from "./api.js";
import { button, byId, classes, counted, h, render } from "./dom.js";
import { address, addressWith, chooseList, jumpTo, scrollList } from "./navigation.js";
import { nameOf } from "./page.js";
import { marked } from "./search.js";
import { redraw, state } from "./state.js";

const ROW_HEIGHT = 76; // As in style.css.
const SPARE_ROWS = 10;
const TYPING_PAUSE_MS = 200;
/** @type {Record<string, string>} */
const FILTERS = {
  "": "All",
  doubtful: "Doubtful",
  failed: "Failed",
  flagged: "Flagged",
  stale: "Stale",
  order: "Unsure layout",
  checks: "Failed checks",
  corrected: "Corrected",
  checked: "Checked",
  excluded: "Excluded",
};

const [search, scroller] = [/** @type {HTMLInputElement} */ (byId("search")), byId("scroller")];
let followed = "";
let searched = "";

/** @param {string} kind */
export const tag = (kind) => h("span", { class: `tag ${kind}` }, FILTERS[kind]);

export function drawList() {
  const { listing, dataset, view } = state;
  const chosen = address();
  if (searched !== (chosen.search ?? "")) search.value = searched = chosen.search ?? "";
  const people = view?.cast.map(({ name }) => [name, nameOf(name, view.document)]) ?? [];
  render(
    byId("choices"),
    chooser(
      "only",
      "Book",
      "All books",
      dataset.books.map((title) => [title, title]),
    ),
    chooser(
      "captions",
      "Caption set",
      "Any set",
      dataset.sets.map((name) => [name, name]),
    ),
    chooser("character", "Character", "Anybody", people),
  );
  render(
    byId("filters"),
    Object.keys(FILTERS).map((kind) => filter(kind, chosen.filter ?? "")),
  );
  if (!listing) return;
  const place = listing.place === null ? "" : `${(listing.place + 1).toLocaleString("en")} of `;
  const waiting = listing.waiting ? `, reading ${counted(listing.waiting, "more book")}…` : "";
  render(byId("count"), `${place}${counted(listing.total, "page")}${waiting}`);
  byId("list").style.height = `${listing.total * ROW_HEIGHT}px`;
  followOpenPage();
  const [first, last] = rowsInSight();
  const rows = listing.entries.map((entry, index) => ({ entry, number: listing.start + index }));
  render(byId("list"), rows.filter(({ number }) => first - 1 <= number && number <= last + 1).map(row));
}

/** @type {(name: string, label: string, any: string, options: string[][]) => import("./dom.js").Description} */
function chooser(name, label, any, options) {
  const value = address()[name] ?? "";
  const labels = new Map([["", any], [value, value || any], ...options].map(([key, text]) => [key, text]));
  const values = [...new Set(["", ...options.map(([key]) => key), value])];
  /** @param {Event & {target: HTMLSelectElement}} event */
  const onchange = ({ target }) => chooseList({ [name]: target.value });
  const items = values.map((key) => h("option", { key, value: key }, labels.get(key)));
  return h("select", { key: name, id: name, "aria-label": label, value, onchange }, items);
}

/** @type {(kind: string, chosen: string) => import("./dom.js").Description} */
function filter(kind, chosen) {
  const count = state.listing?.counts[kind] ?? 0;
  const props = { "data-filter": kind, "aria-pressed": kind === chosen, class: classes({ none: !count }) };
  return button(
    [FILTERS[kind], " ", h("b", {}, count.toLocaleString("en"))],
    () => chooseList({ filter: kind }),
    props,
  );
}

/** @param {{entry: Entry, number: number}} place */
function row({ entry, number }) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    jumpTo(entry);
  }
  const link = {
    href: addressWith({ book: entry.book, id: entry.id }),
    "aria-current": entry.id === address().id,
    onclick,
  };
  return h(
    "li",
    { key: entry.id, "--top": `${number * ROW_HEIGHT}px` },
    h(
      "a",
      link,
      h("img", { src: picture({ name: entry.image, size: "128" }) ?? "data:,", alt: "" }),
      h(
        "div",
        {},
        h("strong", {}, marked(entry.book)),
        h("p", {}, marked(entry.label)),
        entry.excerpt ? h("small", {}, marked(entry.excerpt)) : h("div", { class: "tags" }, entry.kinds.map(tag)),
      ),
    ),
  );
}

const rowsInSight = () =>
  [scroller.scrollTop, scroller.scrollTop + scroller.clientHeight].map((y) => Math.floor(y / ROW_HEIGHT));

/** Scrolls only when the open page or its place is another, so that the list can be read meanwhile. */
function followOpenPage() {
  const { place, near } = state.listing;
  const now = `${place} ${near[0]?.id}`;
  if (now === followed) return;
  followed = now;
  const top = (place ?? 0) * ROW_HEIGHT;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight));
  fetchRowsInSight();
}

function fetchRowsInSight() {
  const [{ start, entries, total }, [first, last]] = [state.listing, rowsInSight()];
  if (first < start || Math.min(last + 1, total) > start + entries.length) scrollList(Math.max(first - SPARE_ROWS, 0));
}

scroller.addEventListener("scroll", () => {
  fetchRowsInSight();
  redraw();
});

let pause = 0;
/** @param {Event & {isComposing?: boolean}} event */
function searchSoon({ isComposing }) {
  clearTimeout(pause);
  if (isComposing) return;
  pause = setTimeout(() => {
    const replace = Boolean(searched && search.value); // One search is one step back.
    if (searched === search.value) return;
    searched = search.value;
    chooseList({ search: searched }, { replace });
  }, TYPING_PAUSE_MS);
}
search.addEventListener("input", searchSoon);
search.addEventListener("compositionend", searchSoon);
