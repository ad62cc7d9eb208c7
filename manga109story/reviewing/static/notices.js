// What needs attention: errors, edits that could not be stored, and a page that is not in the dataset.

/** @import { Edit } from "./types.js" */
/** @import { Description } from "./dom.js" */
import { button, byId, counted, h, render } from "./dom.js";
import { forget } from "./editing.js";
import { addressWith } from "./navigation.js";
import { openDocument, panelsOf } from "./page.js";
import { at, changes } from "./paths.js";
import { discard, insist, queue, retry } from "./queue.js";
import { state } from "./state.js";

export function drawNotices() {
  const failure = state.dataset?.failure && `Saved, but not yet in load_dataset. ${state.dataset.failure}`;
  const { server, ...others } = state.errors; // With no server, the others may no longer be true.
  const errors = server ? [server] : [...Object.values(others), ...(state.listing?.errors ?? []), failure];
  render(
    byId("notices"),
    [...new Set(errors)].map((message) => message && h("p", { class: "error" }, message)),
    queue.edits.filter((edit) => edit.problem).map(question),
  );
  render(byId("absence"), state.view && absence());
}

/** Why the open page is not in `load_dataset` or in the shards, if it is not. */
function absence() {
  const [name, document] = [state.dataset.default, openDocument()];
  const column = state.view.columns[name];
  if (document.excluded) return "This page is excluded from the dataset.";
  if (!column) return "";
  const blank = panelsOf(state.view.document).filter(
    ({ id }) => !at(column.written, [id]) && !at(state.view.document, ["captions", name, id]),
  );
  const remedy = `Write the ${counted(blank.length, "missing caption")} in “${name}”`;
  if (!column.covered) return `This page is not in the dataset. ${remedy}, or run \`manga109story caption ${name}\`.`;
  return blank.length ? `The shards leave this page out. ${remedy}.` : "";
}

/** @type {(edit: Edit) => Description} */
function question(edit) {
  const { refusal, theirs, gone } = edit.problem;
  const drop = () => {
    discard(edit);
    forget(edit);
  };
  const page = h("a", { href: addressWith({ book: edit.book, id: edit.page }) }, `${edit.book} ${edit.label}`);
  /** @type {(cause: string, ...rest: import("./dom.js").Child[]) => Description} */
  const notice = (cause, ...rest) =>
    h(
      "div",
      { key: edit.id, class: "conflict" },
      h("p", {}, page, `: not saved: ${edit.said}. `, h("b", {}, cause)),
      rest,
    );
  if (edit.steps.some(({ path }) => path[0] === "checked")) {
    return notice(refusal ?? "The page has changed since it was shown. Look at it again.", button("OK", drop));
  }
  /** @type {(whose: string, values: any[]) => Description} */
  const version = (whose, values) => h("blockquote", {}, h("small", {}, whose), values.map(described).join("\n"));
  const mine = version(
    "Yours",
    edit.steps.filter(changes).map((step) => step.value),
  );
  const again = button("Try again", () => retry(edit));
  if (refusal) return notice(refusal, mine, again, button("Discard", drop));
  const stored = gone ? ["Deleted"] : theirs.filter((_, index) => changes(edit.steps[index]));
  return notice(
    gone ? `Its ${edit.needs[0].slice(0, -1)} was deleted elsewhere.` : "It was changed elsewhere.",
    mine,
    button(gone ? "Restore it and keep mine" : "Keep mine", () => insist(edit)),
    version("Stored", stored),
    button("Keep the stored one", drop),
  );
}

/** @type {(value: any) => string} */
function described(value) {
  if (value === null) return "(none)";
  if (typeof value !== "object") return String(value);
  if (Array.isArray(value)) return value.join(", ") || "(none)";
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${described(item)}`)
    .join("; ");
}
