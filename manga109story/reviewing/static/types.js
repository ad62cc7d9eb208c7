// The JSON that the server sends and takes, for the type checker. The browser never loads this file.

/**
 * As in schema.py, with the fields that the page uses.
 * @typedef {number[]} Box xmin, ymin, xmax and ymax.
 * @typedef {{box: Box, text: string, speakers: string[] | null}} Text
 * @typedef {{name: string, box: Box | null, face: Box | null}} Character
 * @typedef {{id: string, box: Box, characters?: Character[] | null, texts?: Text[] | null}} Panel
 *
 * @typedef {object} Page
 * @property {string} id
 * @property {string} book
 * @property {string} file
 * @property {"right" | "left" | "whole" | "slice"} side
 * @property {number} offset_y
 * @property {string} image
 * @property {string} bubble_mask
 * @property {number} width
 * @property {number} height
 * @property {"rtl" | "ltr"} direction
 * @property {Panel[]} panels
 * @property {{panels: string, order: string}} origins
 */

/**
 * As in page_view.py and api.py.
 * @typedef {"failed" | "flagged" | "stale" | "order" | "checks" | "corrected" | "excluded"} MarkKind
 * @typedef {{kind: MarkKind, note: string, captions: string | null}} Mark
 * @typedef {{name: string, captioner: string | null, written: Texts, edited: Texts}} Column
 * @typedef {Record<string, string>} Texts By panel id, or STORY.
 * @typedef {{page: Page, columns: Column[], marks: Mark[], approved: boolean, undoable: number, version: string}} PageView
 * @typedef {Pick<Page, "id" | "book" | "file" | "side" | "offset_y" | "image"> & {kinds: MarkKind[], approved: boolean, excerpt: string}} Entry
 * @typedef {{books: {title: string, pages: number}[], pages: Entry[], page: PageView, published: true}} Replies
 */

/**
 * As in workspace/corrections.py.
 * @typedef {{kind: "layout", ordered: boolean, panels: {id: string, box: Box}[]}
 *   | {kind: "edit", captions: string, panel: string | null, text: string}
 *   | {kind: "exclusion", excluded: boolean}
 *   | {kind: "approval" | "undo"}} Change
 */

export {};
