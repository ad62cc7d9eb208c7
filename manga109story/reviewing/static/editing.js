// Making edits of the open page, and undoing them. An undo is one more edit, with each value and its base swapped.

/** @import { Edit, View } from "./types.js" */
/** @typedef {[path: string[], value: any][]} Values */
import { stored } from "./api.js";
import { isOfOpenPage, openDocument } from "./page.js";
import { at, changes, same } from "./paths.js";
import { add, discard, queue, setDraft } from "./queue.js";
import { show, state } from "./state.js";

const KEPT_EDITS = 300;

/** @type {{done: Edit[], undone: Edit[]}} Of every page, oldest first. */
const stacks = JSON.parse(sessionStorage.getItem(stored("undo"))) ?? { done: [], undone: [] };
addEventListener("pagehide", () => {
  const kept = { done: stacks.done.slice(-KEPT_EDITS), undone: stacks.undone.slice(-KEPT_EDITS) };
  sessionStorage.setItem(stored("undo"), JSON.stringify(kept));
});

/**
 * Begin an edit, or go on with the one that sets the same paths. It shows at once, and is sent at `commit`.
 * @type {(said: string, values: Values, needs?: string[]) => void}
 */
export function draft(said, values, needs) {
  const paths = values.map(([path]) => path);
  if (
    queue.draft &&
    !same(
      queue.draft.steps.map((step) => step.path),
      paths,
    )
  )
    commit();
  const [{ book, id, image, label }, now] = [state.view, openDocument()];
  const steps = values.map(([path, value], index) => ({
    path,
    base: queue.draft ? queue.draft.steps[index].base : at(now, path),
    value: value ?? null,
  }));
  const needed = queue.draft?.needed ?? (needs && at(now, needs));
  setDraft({ id: crypto.randomUUID(), book, page: id, image, label, said, steps, needs, needed });
}

export function commit() {
  const edit = queue.draft;
  if (!edit) return;
  queue.draft = null;
  if (!edit.steps.some(changes)) return add();
  stacks.done.push(edit);
  stacks.undone = stacks.undone.filter((each) => each.page !== edit.page);
  add(edit);
  show({ said: `${edit.said}.` });
}

export const cancel = () => setDraft(null);

/** @type {typeof draft} */
export function change(said, values, needs) {
  commit();
  draft(said, values, needs);
  commit();
}

/** @param {"done" | "undone"} stack The open page's newest edit there. */
export const latest = (stack) => stacks[stack].findLast(isOfOpenPage);

/** @param {View} view The open page under a new name, which its edits then take. */
export function rename({ book, id, label }) {
  for (const edit of [...stacks.done, ...stacks.undone, ...queue.edits, queue.draft].filter(isOfOpenPage)) {
    Object.assign(edit, { book, page: id, label });
  }
}

/** @param {Edit} edit One that was never stored, and so cannot be undone. */
export function forget({ id }) {
  stacks.done = stacks.done.filter((each) => each.id !== id);
  stacks.undone = stacks.undone.filter((each) => each.id !== id);
}

export const undo = () => reverse("done", "undone", "Undone");
export const redo = () => reverse("undone", "done", "Redone");

/** @type {(from: "done" | "undone", to: "done" | "undone", word: string) => void} */
function reverse(from, to, word) {
  commit();
  const edit = latest(from);
  if (!edit) return;
  const unstored = queue.edits.find((each) => each.id === edit.id && each.problem);
  if (unstored) discard(unstored);
  const steps = edit.steps.map(({ path, base, value }) => ({ path, base: value, value: base })).reverse();
  const opposite = { ...edit, steps, problem: /** @type {undefined} */ (undefined) };
  stacks[from].splice(stacks[from].indexOf(edit), 1);
  stacks[to].push(opposite);
  if (!unstored) add(opposite);
  show({ said: `${word}: ${edit.said}.` });
}
