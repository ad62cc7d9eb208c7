// Under the captions: the editor of the selected text, character or bubble, and the notes on the whole page.

/** @import { Doc } from "./types.js" */
/** @import { Child } from "./dom.js" */
import * as actions from "./actions.js";
import { button, byId, classes, h, isComposing, render } from "./dom.js";
import { draft } from "./editing.js";
import { field, trimmed } from "./fields.js";
import { tag } from "./list.js";
import { colourOf, nameOf, namesIn } from "./page.js";
import { at, same } from "./paths.js";
import { state } from "./state.js";

const FLAGS = ["sexual", "violence"];

/** @param {Doc} document */
export function drawInspector(document) {
  const { part, key } = state.selected ?? {};
  const editor = { texts: textEditor, characters: characterEditor, bubbles: bubbleEditor, panels: false }[part];
  const isOpen = typeof editor === "function" && at(document, [part, key]);
  const remove = button("Delete", () => actions.remove({ part, key }), { class: "delete" });
  render(byId("inspector"), isOpen && h("div", { key: `${part} ${key}` }, editor(key, document), remove));
  drawNotes(document);
}

/** @type {(key: string, document: Doc) => Child[]} */
function textEditor(key, document) {
  const { text, speakers = [] } = document.texts[key];
  /** @param {string} typed */
  const write = (typed) =>
    draft("Edited the words of a text", [[["texts", key, "text"], trimmed(typed)]], ["texts", key]);
  return [
    h("b", {}, "Text"),
    field(`text ${key}`, text, write, {
      "aria-label": "Words",
      lang: "ja",
      placeholder: "Shift+Enter starts a new line",
    }),
    button("↑", () => actions.shift({ part: "texts", key }, -1), { title: "Read the text earlier", repeats: true }),
    button("↓", () => actions.shift({ part: "texts", key }, 1), { title: "Read the text later", repeats: true }),
    people("Said by", speakers, (name) => actions.toggleSpeaker(key, name), document),
  ];
}

/** @type {(key: string, document: Doc) => Child[]} */
function characterEditor(key, document) {
  const { name, box, face } = document.characters[key];
  return [
    h("b", { class: "wide" }, "Character"),
    box && button(face ? "Delete the face" : "Add a face", () => actions.toggleFace(key)),
    people("This is", [name], (chosen) => actions.setCharacter(key, chosen), document),
  ];
}

/** @type {(key: string, document: Doc) => Child[]} */
function bubbleEditor(key, document) {
  const { form } = document.bubbles[key];
  const forms = [...(key.startsWith("added-") ? [] : ["detected"]), "oval", "rectangle"];
  const choices = forms.map((each) =>
    button(each, () => actions.setForm(key, each), { "aria-pressed": each === form }),
  );
  return [h("b", { class: "wide" }, "Bubble"), ...choices];
}

/** @type {(label: string, chosen: string[], choose: (name: string) => void, document: Doc) => Child} */
function people(label, chosen, choose, document) {
  const onPage = namesIn([...Object.values(document.characters), ...Object.values(document.texts)]);
  const names = [...new Set([...state.view.cast.map(({ name }) => name), ...onPage, actions.CATCH_ALL])];
  /** @param {KeyboardEvent & {target: HTMLInputElement}} event */
  function onkeydown(event) {
    const typed = event.target.value.trim();
    if (event.key !== "Enter" || isComposing(event) || !typed) return;
    const fold = (/** @type {string} */ text) => text.normalize("NFKC").toLowerCase();
    const name = names.find((each) => [each, nameOf(each, document)].map(fold).includes(fold(typed))) ?? typed;
    event.target.value = "";
    if (!chosen.includes(name)) choose(name);
  }
  const choice = (/** @type {string} */ name) =>
    button(nameOf(name, document), () => choose(name), {
      key: name,
      class: "person",
      title: name,
      "--colour": colourOf(name),
      "aria-pressed": chosen.includes(name),
    });
  const other = h("input", {
    "aria-label": "Another name",
    placeholder: "Another name, then Enter",
    maxlength: 100,
    onkeydown,
  });
  return h(
    "div",
    { class: "people", role: "group", "aria-label": label },
    h("small", {}, label),
    names.map(choice),
    other,
  );
}

/** @param {Doc} document */
function drawNotes(document) {
  const { marks, built } = state.view;
  const corrected = Object.keys(actions.PARTS).filter((part) =>
    actions.PARTS[part].some((key) => !same(at(document, [key]), at(built, [key]))),
  );
  const flags = actions.flags();
  render(
    byId("flags"),
    h("small", {}, "Flags"),
    FLAGS.map((flag) =>
      button(flag, () => actions.toggleFlag(flag), { key: flag, class: "pill", "aria-pressed": flags.includes(flag) }),
    ),
    corrected.length && h("small", { class: "apart" }, "Reset"),
    corrected.map((part) =>
      button(part, () => actions.reset(part), { key: part, class: "pill", "aria-label": `Reset the ${part}` }),
    ),
  );
  const groups = Map.groupBy(marks, ({ kind, captions, settled }) => `${kind} ${captions} ${settled}`);
  render(byId("marks"), [...groups.values()].map(note));
}

/** @param {import("./types.js").Mark[]} marks Of one kind and one set. */
function note(marks) {
  const [{ kind, captions, settled }, notes] = [marks[0], marks.map((mark) => mark.note)];
  const start = [tag(kind), captions && h("b", {}, `${captions}: `), notes[0]];
  if (notes.length === 1) return h("li", { class: classes({ settled }) }, start);
  const summary = h("summary", {}, start, h("small", {}, ` and ${notes.length - 1} more`));
  const details = h(
    "details",
    {},
    summary,
    notes.slice(1).map((text) => h("p", {}, text)),
  );
  return h("li", { key: `${state.view.id} ${kind} ${captions}`, class: classes({ settled }) }, details);
}
