// Text fields. What is typed is a draft from the first key, and is sent at Enter or when the field is left.

/** @import { Description, Props } from "./dom.js" */
import { h, isComposing } from "./dom.js";
import { cancel, commit } from "./editing.js";
import { queue } from "./queue.js";
import { marked } from "./search.js";
import { drawNow, state } from "./state.js";

/** @type {{key: string, element: HTMLTextAreaElement}} The field that the draft comes from. */
let typing = null;

/** @param {string} text A full-width space stays, since it indents a Japanese paragraph. */
export const trimmed = (text) => (text.trim() ? text.replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "") : "");

/**
 * A field that shows `text`, and calls `write` to make a draft of what is typed.
 * @type {(name: string, text: string, write: (typed: string) => void, props?: Props) => Description}
 */
export function field(name, text, write, props = {}) {
  const key = `${state.view.id} ${name}`;
  const value = typing?.key === key && queue.draft ? typing.element.value : text;
  /** @param {InputEvent & {target: HTMLTextAreaElement}} event */
  function oninput({ target }) {
    write(target.value);
    typing = { key, element: target };
  }
  return h(
    "div",
    { class: "field", key },
    // This copy gives the field its height, and marks the search behind it.
    h("div", { "aria-hidden": true }, marked(value), "\n"),
    h("textarea", { "data-field": name, rows: 1, value, oninput, onkeydown, onblur: finish, ...props }),
  );
}

function finish() {
  if (typing) commit();
  typing = null;
}

/** @param {KeyboardEvent} event */
function onkeydown(event) {
  if (isComposing(event)) return;
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    finish(); // The cursor stays, so whatever is typed next is still text.
  } else if (event.key === "Escape" && typing) {
    typing = null;
    cancel();
  }
}

/** Call after drawing: a browser may not report the blur of a field that is gone. */
export function finishIfGone() {
  if (typing && !(typing.element.isConnected && queue.draft)) finish();
}

/** @param {string} name */
export function focusField(name) {
  drawNow();
  /** @type {HTMLTextAreaElement} */
  const element = document.querySelector(`[data-field="${CSS.escape(name)}"]`);
  element?.focus();
  element?.setSelectionRange(element.value.length, element.value.length);
}
