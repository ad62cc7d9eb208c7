// The address, and the page and the list that it names. They follow the workspace as it changes.

/** @import { Edit, Place, View } from "./types.js" */
import { get } from "./api.js";
import { commit, rename } from "./editing.js";
import { isOfOpenPage } from "./page.js";
import { same } from "./paths.js";
import { queue, send } from "./queue.js";
import { shownSets } from "./settings.js";
import { setError, show, state } from "./state.js";

const POLL_MS = 1500;
const CHANGED_ELSEWHERE = "Another tab or a command has just changed this page.";
const WHILE_READING_MS = 400;

/** `book` and `id` name the page. `only`, `search`, `filter`, `captions` and `character` choose the list. */
export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Record<string, string>} changes */
export function addressWith(changes) {
  return `#${new URLSearchParams(Object.entries({ ...address(), ...changes }).filter(([, value]) => value))}`;
}

const list = {
  /** The first entry in sight. */
  start: 0,
  /** @type {Place} The open page, if it was opened from this list. It then keeps its place there. */
  opened: null,
  /** Whether a page of the list is still to be opened, after the list was chosen. */
  isNew: false,
  /** @type {Set<string> | null} The pages seen so far, while the list is gone through from its top. */
  visited: null,
};
/** @type {string} The workspace's version when the page was last read. */
let version = null;

/** @param {() => Promise<void>} load Returns a function that runs it, and once more if it is called meanwhile. */
function oneAtATime(load) {
  let [running, isOutdated] = [/** @type {Promise<void>} */ (null), false];
  async function run() {
    while (isOutdated) {
      isOutdated = false;
      await load();
    }
  }
  return () => {
    isOutdated = true;
    running ??= run().finally(() => (running = null));
    return running;
  };
}

const loadPage = oneAtATime(async () => {
  const { book = address().only ?? "", id = "" } = address();
  const [answered, isOpen] = [queue.answered, id === state.view?.id];
  const view = await get("page", { book, page: id, image: isOpen ? state.view.image : "" });
  if ((address().id ?? "") !== id) return;
  const isOutdated = queue.answered !== answered;
  if (!view || isOutdated || queue.draft) version = null;
  // The page stays as it is while something is being typed. That meets any change when it is sent.
  if (!view || queue.draft || (isOpen && isOutdated)) return;
  if (!isOpen || view.image !== state.view.image) return showPage(view);
  if (!queue.edits.length && !same(view.document, state.view.document)) show({ said: CHANGED_ELSEWHERE });
  refreshPage(view);
});

/** @param {View} view Another page. */
function showPage(view) {
  const hasOtherBook = view.book !== state.view?.book;
  setError("picture", null);
  history.replaceState(null, "", addressWith({ book: view.book, id: view.id }));
  show({ view, selected: null, tool: null, picked: [], sketch: null, camera: null, said: "" });
  if (state.faces && hasOtherBook) showCast();
}

/** @param {View} view The open page as it is now. A build may have renamed it or its book. */
function refreshPage(view) {
  const { id, only = "" } = address();
  if (id === state.view.id) {
    const changes = { book: view.book, id: view.id, only: only === state.view.book ? view.book : only };
    history.replaceState(null, "", addressWith(changes));
  }
  rename(view);
  show({ view });
}

export async function showCast() {
  show({ faces: {} });
  const faces = await get("faces", { book: state.view.book });
  if (faces && state.faces) show({ faces });
}

export const loadList = oneAtATime(async () => {
  const asked = location.hash;
  const { only = "", id = "", search = "", filter = "", captions = "", character = "" } = address();
  const rank = list.opened?.id === id ? { rank: String(list.opened.rank) } : {};
  const shown = state.view ? shownSets().join() : "";
  const query = { book: only, search, filter, captions, character, shown, page: id, start: String(list.start) };
  const listing = await get("list", { ...query, ...rank });
  if (!listing || listing.outdated || listing.errors.length) version = null; // So that the next poll asks again.
  if (!listing || (asked !== location.hash && loadList())) return;
  list.opened = listing.near.find((each) => each.id === id) ?? null;
  show({ listing });
  if (list.isNew && listing.total) {
    list.isNew = false;
    if (listing.place === null || filter === "doubtful") open(listing.top[0], { replace: true });
  }
  if (listing.waiting) setTimeout(loadList, WHILE_READING_MS);
});

/** @type {(place: Place, options?: {replace?: boolean}) => void} */
export function open(place, { replace = false } = {}) {
  commit();
  [list.opened, list.isNew] = [place.rank === undefined ? null : place, false];
  list.visited?.add(place.id);
  history[replace || place.id === address().id ? "replaceState" : "pushState"](
    null,
    "",
    addressWith({ book: place.book, id: place.id }),
  );
  loadPage().then(loadList);
}

/** @param {Place} place One that the person chose, from which the list then goes on. */
export function jumpTo(place) {
  list.visited = null;
  open(place);
}

/** @type {(changes: Record<string, string>, options?: {replace?: boolean}) => void} */
export function chooseList(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressWith(changes));
  Object.assign(list, { start: 0, opened: null, isNew: true, visited: new Set() });
  show({});
  loadList();
}

/** @param {number} start */
export function scrollList(start) {
  list.start = start;
  loadList();
}

/** @param {number} step */
export async function turn(step) {
  const neighbour = () => {
    const { near = [], top = [] } = state.listing ?? {};
    const place = near.findIndex(({ id }) => id === address().id);
    // A graver doubt may have arrived since, with a book that was still being read.
    const graver =
      address().filter === "doubtful" &&
      top.find(({ id, rank }) => rank < near[place]?.rank && list.visited?.has(id) === false);
    return (step > 0 && graver) || (place < 0 ? top[0] : near[place + step]);
  };
  if (!neighbour() || list.isNew) await loadList();
  if (neighbour()) open(neighbour());
}

/** @type {(edit: Edit, view: View) => void} */
export function followAnswer(edit, view) {
  if (state.view && isOfOpenPage(edit)) refreshPage(view);
  loadList();
}

/** Follow what other commands and tabs store, and try again whatever has failed. */
const poll = oneAtATime(async () => {
  const dataset = await get("state");
  if (!dataset) return;
  if (JSON.stringify(dataset) !== JSON.stringify(state.dataset)) show({ dataset });
  send();
  if (dataset.version === version) return;
  version = dataset.version;
  await loadPage();
  await loadList();
});

export function start() {
  addEventListener("popstate", () => {
    commit();
    Object.assign(list, { opened: null, isNew: false, visited: null });
    show({});
    loadPage().then(loadList);
  });
  document.addEventListener("visibilitychange", () => (document.hidden ? commit() : poll()));
  setInterval(() => (!document.hidden || queue.edits.length) && poll(), POLL_MS);
  poll();
}
