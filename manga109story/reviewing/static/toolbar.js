// The bar above the page: its name, the tools, and whether everything is saved.

/** @import { Doc } from "./types.js" */
import { isChecked, toggleChecked, toggleExcluded, toggleTool } from "./actions.js";
import { button, byId, counted, h, render } from "./dom.js";
import { latest, redo, undo } from "./editing.js";
import { turn } from "./navigation.js";
import { queue } from "./queue.js";
import { state } from "./state.js";

/** @type {[tool: typeof state.tool, label: string, key: string][]} */
export const TOOLS = [
  ["panels", "+ Panel", "P"],
  ["texts", "+ Text", "T"],
  ["characters", "+ Character", "W"],
  ["bubbles", "+ Bubble", "B"],
  ["order", "Set order", "O"],
];

export const showKeys = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();

/** @param {Doc} page */
export function drawToolbar(page) {
  const { book, label, id } = state.view;
  document.title = `${book} ${label} · Manga109Story review`;
  render(
    byId("toolbar"),
    button("‹", () => turn(-1), { title: "Previous page (k)", repeats: true }),
    button("›", () => turn(1), { title: "Next page (j)", repeats: true }),
    h("h2", { title: id }, book, " ", h("span", {}, label)),
    TOOLS.map(([tool, text, key]) =>
      button(text, () => toggleTool(tool), { title: `Alt+${key}`, "aria-pressed": state.tool === tool }),
    ),
    button("Undo", undo, { title: "Ctrl+Z", disabled: !latest("done") && !queue.draft, repeats: true, class: "apart" }),
    button("Redo", redo, { title: "Ctrl+Shift+Z", disabled: !latest("undone"), repeats: true }),
    button("Exclude", toggleExcluded, { title: "Alt+X", "aria-pressed": page.excluded, class: "apart" }),
    button("Checked", toggleChecked, { title: "Ctrl+Enter", "aria-pressed": isChecked() }),
    button("?", showKeys, { title: "Keys" }),
  );
  render(byId("said"), hint() ?? state.said);
  render(byId("publishing"), state.dataset.publishing && "Updating load_dataset…");
}

function hint() {
  if (state.tool === "order")
    return "Click the panels as they are read. Enter keeps the rest as they are, and Esc cancels.";
  return state.tool && `Drag a box for the new ${state.tool.slice(0, -1)}, or press Enter. Esc cancels.`;
}

/** "Saved" means that the server has written every edit of this tab to the disk. */
export function drawStatus() {
  const { edits, draft } = queue;
  const isStuck = edits.some((edit) => edit.problem) || (edits.length && (state.errors.server || state.errors.saving));
  let status = draft ? "Not saved yet" : edits.length ? "Saving…" : "Saved";
  if (isStuck) status = `${counted(edits.length + Number(Boolean(draft)), "edit")} not saved`;
  render(byId("status"), status);
  byId("status").className = isStuck ? "stuck" : status === "Saved" ? "saved" : "";
}
