// The edits that the server does not have yet. Every change goes through here, in order.
//
// Each edit carries the values that it was based on, and the server stores it only if they still hold. The queue is in
// the browser's storage from the first keystroke, so it outlasts a dead server, a reload and a closed tab.

/** @import { Edit, Problem, View } from "./types.js" */
import { post, stored, Unreachable } from "./api.js";
import { at, changes } from "./paths.js";
import { redraw, setError, state } from "./state.js";

const PREFIX = stored("edits ");
const RELOAD_MS = 10_000; // A tab that is only being reloaded has this long to take its own queue back.
const OWN = PREFIX + crypto.randomUUID();
const BEFORE_RELOAD = sessionStorage.getItem(PREFIX);
sessionStorage.setItem(PREFIX, OWN);

export const queue = {
  /** @type {Edit[]} One with a `problem` waits for the person. */
  edits: [],
  /** @type {Edit} The one that is still being typed or dragged. */
  draft: null,
  /** How many the server has answered. A page that was asked for before the latest answer may be outdated. */
  answered: 0,
};
/** @type {(edit: Edit, view: View) => void} */
let onAnswer = () => {};
let isSending = false;

/** @param {typeof onAnswer} listener */
export async function start(listener) {
  onAnswer = listener;
  // A tab holds the lock of its queue for as long as it is open.
  await new Promise((held) => navigator.locks.request(OWN, () => new Promise(() => held(true))));
  for (const name of Object.keys(localStorage)) inherit(name);
  addEventListener("storage", ({ key }) => inherit(key ?? ""));
}

/** @type {Set<string>} */
const watched = new Set();

/** @param {string} name Another tab's queue, which becomes ours when that tab is gone. */
async function inherit(name) {
  if (!name.startsWith(PREFIX) || watched.has(name)) return;
  watched.add(name);
  function take() {
    add(...JSON.parse(localStorage.getItem(name) ?? "[]"));
    localStorage.removeItem(name);
    return true;
  }
  if (await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && take())) return;
  await navigator.locks.request(name, () => {});
  setTimeout(() => navigator.locks.request(name, take), name === BEFORE_RELOAD ? 0 : RELOAD_MS);
}

function keep() {
  const all = [...queue.edits, ...(queue.draft ? [queue.draft] : [])];
  redraw();
  if (all.length) localStorage.setItem(OWN, JSON.stringify(all));
  else localStorage.removeItem(OWN);
}

/** @param {Edit[]} edits */
export function add(...edits) {
  queue.edits.push(...edits);
  send();
  keep();
}

/** @param {Edit | null} edit */
export function setDraft(edit) {
  queue.draft = edit;
  keep();
}

/** @param {Edit} edit */
export function discard(edit) {
  queue.edits = queue.edits.filter((each) => each !== edit);
  keep();
}

/** @param {Edit} edit One that was refused. */
export function retry(edit) {
  edit.problem = undefined;
  add();
}

/** @param {Edit} edit One in conflict, to be stored over the values that it met. */
export function insist(edit) {
  const { theirs, gone } = edit.problem;
  edit.steps = edit.steps.map((step, index) => ({ ...step, base: theirs[index] }));
  if (gone) edit.steps.unshift({ path: edit.needs, base: null, value: edit.needed });
  if (gone) edit.needs = undefined;
  retry(edit);
}

/** Send what is waiting. After a failure, call it again. */
export async function send() {
  const edit = queue.edits.find((each) => !each.problem);
  if (isSending) return;
  if (!edit) return setError("saving", null);
  isSending = true;
  try {
    const { book, page, image, steps, needs } = edit;
    const { status, body } = await post({ book, page, image, steps, needs });
    if (![200, 400, 409].includes(status)) throw new Error(body.error);
    settle(edit, status, body);
  } catch (error) {
    return setError("saving", error instanceof Unreachable ? null : `Not saved yet. ${error.message}`);
  } finally {
    isSending = false;
  }
  setError("saving", null);
  send();
}

/** @type {(edit: Edit, status: number, body: any) => void} */
function settle(edit, status, body) {
  queue.answered += 1;
  if (status === 200) {
    // The server may spell a value otherwise, as it does a cast's name. An undo is based on that.
    for (const step of edit.steps.filter(changes)) step.value = at(body.document, step.path);
    discard(edit);
  } else {
    edit.problem = status === 409 ? conflict(edit, body) : { refusal: body.error };
    state.said = "";
    keep();
  }
  if (status !== 400) onAnswer(edit, body);
}

/** @type {(edit: Edit, view: View) => Problem} */
const conflict = ({ steps, needs }, { document }) => ({
  theirs: steps.map((step) => at(document, step.path)),
  gone: Boolean(needs) && !at(document, needs),
});
