// The book's cast, with each member's clearest faces beside the name and the look.

/** @import { Doc, Member } from "./types.js" */
import { picture } from "./api.js";
import { h } from "./dom.js";
import { draft } from "./editing.js";
import { field } from "./fields.js";
import { colourOf } from "./page.js";
import { state } from "./state.js";

const NOBODY = "This book has no cast yet. Add a character to a panel, or give a text a speaker, and name them.";

/** @param {Doc} document */
export function castSheet(document) {
  const { cast } = state.view;
  return cast.length ? cast.map((member) => row(member, document)) : [h("p", { class: "member" }, NOBODY)];
}

/** @type {(member: Member, document: Doc) => import("./dom.js").Description} */
function row({ key, name }, document) {
  /** @type {(name: "english" | "look", label: string) => import("./dom.js").Description} */
  function entry(part, label) {
    /** @param {string} typed */
    const write = (typed) =>
      draft(`Edited the ${label} of ${name}`, [[["cast", key, part], typed.trim().replace(/\s+/g, " ") || null]]);
    return field(`${part} ${key}`, document.cast[key][part] ?? "", write, {
      "aria-label": `${name}: ${label}`,
      placeholder: `The ${label}`,
    });
  }
  const faces = (state.faces[key] ?? []).map(({ image, box }) =>
    h("img", { src: picture({ name: image, size: "160", box: box.join() }) ?? "data:,", alt: "" }),
  );
  return h(
    "div",
    { key, class: "member" },
    h("div", { class: "faces" }, faces),
    h(
      "div",
      {},
      h("span", { class: "name", lang: "ja", "--colour": colourOf(name) }, name),
      entry("english", "English name"),
      entry("look", "look"),
    ),
  );
}
