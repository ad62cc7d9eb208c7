// Reading and setting paths in a page's document, where null and a missing key mean the same.

/** @import { Step } from "./types.js" */

/** @type {(value: any, path: string[]) => any} */
export const at = (value, path) =>
  path.reduce((found, key) => (Object.hasOwn(found ?? {}, key) ? found[key] : null), value);

/** @type {(value: any, path: string[], item: any) => any} */
function withValue(value, [key, ...rest], item) {
  if (rest.length) return at(value, [key]) ? { ...value, [key]: withValue(value[key], rest, item) } : value;
  const changed = { ...value, [key]: item };
  if (item === null) delete changed[key];
  return changed;
}

/** @type {<Value>(value: Value, steps: Step[]) => Value} */
export const withSteps = (value, steps) =>
  steps.filter(changes).reduce((found, step) => withValue(found, step.path, step.value), value);

/** @param {Step} step */
export const changes = (step) => !same(step.base, step.value);

/** @type {(one: any, other: any) => boolean} */
export function same(one, other) {
  if (!one || !other || typeof one !== "object") return (one ?? null) === (other ?? null);
  return Object.keys({ ...one, ...other }).every((key) => same(one[key], other[key]));
}
