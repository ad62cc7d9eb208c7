// Building elements. Strings become text nodes, so nothing from a book or a model is ever parsed as markup.

/** @import { MarkKind, Page } from "./types.js" */

/**
 * @typedef {{book: HTMLSelectElement, search: HTMLInputElement, undo: HTMLButtonElement, keys: HTMLDialogElement,
 *   sheet: HTMLTableElement, viewer: SVGSVGElement}} KnownElements Those of index.html that are more than plain elements.
 * @typedef {Record<string, string | number | boolean | EventListener>} Attributes A name with `on` takes a listener.
 * @typedef {Node | string | false | 0 | null} Child Falsy ones are left out.
 * @typedef {[attributes?: Attributes, ...children: (Child | Child[])[]]} Content
 */

/** @type {<Id extends string>(id: Id) => Id extends keyof KnownElements ? KnownElements[Id] : HTMLElement} */
export const byId = (id) => /** @type {any} */ (document.getElementById(id));

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, ...rest: Content) => HTMLElementTagNameMap[Tag]} */
export const html = (tag, ...rest) => filled(document.createElement(tag), ...rest);

/** @type {<Tag extends keyof SVGElementTagNameMap>(tag: Tag, ...rest: Content) => SVGElementTagNameMap[Tag]} */
export const svg = (tag, ...rest) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
function filled(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, String(value));
  }
  element.append(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  return element;
}

/** @type {Record<MarkKind, string>} */
export const LABELS = {
  failed: "Failed",
  flagged: "Flagged",
  stale: "Stale",
  order: "Unsure layout",
  checks: "Failed checks",
  corrected: "Corrected",
  excluded: "Excluded",
};

/** @param {MarkKind} kind */
export const tag = (kind) => html("span", { class: `tag ${kind}` }, LABELS[kind]);

/** @param {Pick<Page, "file" | "side" | "offset_y">} page */
export const pageName = ({ file, side, offset_y }) =>
  side === "whole" ? file : `${file}, ${side === "slice" ? `from y ${offset_y}` : side}`;

const CHARACTER_COLOURS = 6; // style.css has this many.

/**
 * A function from a name to its colour's class, which the page and the captions share.
 * @param {Page} page
 * @returns {(name: string | undefined) => string}
 */
export function castColours(page) {
  const names = page.panels.flatMap((panel) => [
    ...(panel.characters ?? []).map((character) => character.name),
    ...(panel.texts ?? []).flatMap((text) => text.speakers ?? []),
  ]);
  const cast = [...new Set(names)].sort();
  return (name) => (name === undefined ? "nobody" : `cast-${cast.indexOf(name) % CHARACTER_COLOURS}`);
}
