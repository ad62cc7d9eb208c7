// Describing elements, and changing the document to match. An element that stays the same is kept, with its focus and
// any click under way. Strings become text nodes, so nothing from a book or a model is ever parsed as markup.

/**
 * @typedef {Record<string, any>} Props `key` tells siblings apart, and a name with `on` takes a listener.
 * @typedef {{tag: string, props: Props, children: (Description | string)[]}} Description
 * @typedef {Description | string | false | 0 | null | undefined} Child Falsy ones are left out.
 */

/** @type {WeakMap<Node, Description>} */
const drawn = new WeakMap();

/** @param {string} id */
export const byId = (id) => document.getElementById(id);

/** @type {(tag: string, props?: Props, ...children: (Child | Child[])[]) => Description} */
export const h = (tag, props = {}, ...children) => ({
  tag,
  props,
  children: /** @type {(Description | string)[]} */ (children.flat().filter(Boolean)),
});

/** @type {(parent: Element, ...children: (Child | Child[])[]) => void} */
export const render = (parent, ...children) => fill(parent, h("", {}, ...children).children);

/** @param {Description | string | undefined} child */
const identity = (child) => (typeof child === "object" ? `${child.tag} ${child.props.key ?? ""}` : "text");

/** @type {(parent: Element, children: (Description | string)[]) => void} */
function fill(parent, children) {
  const old = Map.groupBy([...parent.childNodes], (node) => identity(drawn.get(node)));
  const nodes = children.map((child) => old.get(identity(child))?.shift() ?? created(parent, child));
  for (const node of [...old.values()].flat()) node.remove();
  nodes.forEach((node, index) => {
    const child = children[index];
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
    if (typeof child === "object") update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/** @type {(parent: Element, child: Description | string) => ChildNode} */
const created = (parent, child) =>
  typeof child === "string" ? new Text(child) : document.createElementNS(parent.namespaceURI, child.tag);

/** @type {(element: HTMLElement, description: Description) => void} */
function update(element, description) {
  const before = drawn.get(element)?.props ?? {};
  const { key, value, ...props } = description.props;
  drawn.set(element, description);
  for (const name of Object.keys({ ...before, ...props })) {
    if (name !== "key" && name !== "value" && props[name] !== before[name]) set(element, name, props[name]);
  }
  fill(element, description.children);
  if (value !== undefined && Reflect.get(element, "value") !== value) Reflect.set(element, "value", value);
}

/** @type {(element: HTMLElement, name: string, value: any) => void} */
function set(element, name, value) {
  if (name.startsWith("on")) Reflect.set(element, name, value);
  else if (name.startsWith("--")) element.style.setProperty(name, value ?? "");
  else if (value === undefined || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

/** @param {Record<string, unknown>} names */
export const classes = (names) =>
  Object.keys(names)
    .filter((name) => names[name])
    .join(" ");

/**
 * A button. The second click of a double click counts only with `repeats`, since something else may be under it by then.
 * @type {(label: Child | Child[], action: () => unknown, props?: Props) => Description}
 */
export function button(label, action, { repeats = false, ...props } = {}) {
  /** @param {MouseEvent & {currentTarget: HTMLElement}} event */
  function onclick({ detail, currentTarget }) {
    // Else a space or Enter, typed later and meant for a field, would press it again.
    if (detail) /** @type {HTMLElement} */ (currentTarget.parentElement.closest("[tabindex]"))?.focus();
    if (detail < 2 || repeats) action();
  }
  const named = typeof label === "string" && /^\P{L}$/u.test(label) ? { "aria-label": props.title } : {};
  return h("button", { type: "button", onclick, ...named, ...props }, label);
}

/** @param {KeyboardEvent} event Safari ends a composition before it reports the Enter that confirmed it. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
