// Which caption sets and overlays are shown. The browser remembers them for each workspace.

import { stored } from "./api.js";
import { redraw, state } from "./state.js";

const SETS_THAT_FIT = 4;

/** @type {{sets: Record<string, boolean>, overlays: Record<string, boolean>}} */
const chosen = JSON.parse(localStorage.getItem(stored("shown"))) ?? { sets: {}, overlays: {} };

/** @type {(kind: "sets" | "overlays", name: string, isShown: boolean) => void} */
export function setShown(kind, name, isShown) {
  chosen[kind][name] = isShown;
  localStorage.setItem(stored("shown"), JSON.stringify(chosen));
  redraw();
}

/** The open page's caption sets: the default, and then the newest first. */
export function allSets() {
  const names = state.dataset.sets.toReversed().filter((name) => Object.hasOwn(state.view.columns, name));
  return names.toSorted((a, b) => Number(b === state.dataset.default) - Number(a === state.dataset.default));
}

export function shownSets() {
  const names = allSets();
  const shown = names.filter((name, place) =>
    Object.hasOwn(chosen.sets, name) ? chosen.sets[name] : place < SETS_THAT_FIT,
  );
  return shown.length ? shown : names.slice(0, 1);
}

/** @param {string} overlay */
export const isShown = (overlay) => chosen.overlays[overlay] ?? true;
