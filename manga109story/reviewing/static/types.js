// The shapes of what the server sends, and of an edit. This file is never loaded.

/**
 * @typedef {number[]} Box Left, top, right and bottom, in the page's pixels.
 * @typedef {"panels" | "texts" | "characters" | "bubbles"} Part
 * @typedef {{box?: Box, face?: Box, text?: string, speakers?: string[], id?: string, name?: string, form?: string}} Item
 * @typedef {Record<Part, Record<string, Item>> & {order?: string[], text_order?: string[], flags?: string[]}} Parts
 * @typedef {Parts & {captions: Record<string, Record<string, string>>, excluded: boolean, checked?: string[],
 *   cast: Record<string, {english: string, look?: string}>, versions: Record<string, string>}} Doc See document.py.
 * @typedef {{id: string, polygon?: number[][], texts: string[], characters: string[]}} Panel
 * @typedef {{captioner: string | null, written: Record<string, string>, flags: string[], covered: boolean,
 *   matches: Record<string, number | null>}} Column
 * @typedef {{kind: string, note: string, captions: string | null, settled: boolean}} Mark
 * @typedef {{key: string, id: string, name: string}} Member
 * @typedef {{id: string, book: string, label: string, image: string, bubble_mask: string, width: number, height: number,
 *   direction: string, document: Doc, built: Parts, panels: Panel[], columns: Record<string, Column>, marks: Mark[],
 *   cast: Member[]}} View
 * @typedef {{part: Part, key: string, field: "box" | "face"}} Selection
 *
 * @typedef {{path: string[], base: any, value: any}} Step
 * @typedef {{refusal?: string, theirs?: any[], gone?: boolean}} Problem Why an edit was not stored.
 * @typedef {{id: string, book: string, page: string, image: string, label: string, said: string, steps: Step[],
 *   needs?: string[], needed?: Item, problem?: Problem}} Edit `said` tells what it does, and `needed` was at `needs`.
 *
 * @typedef {{book: string, id: string, rank?: number}} Place
 * @typedef {Place & {label: string, image: string, kinds: string[], excerpt: string}} Entry
 * @typedef {{total: number, counts: Record<string, number>, place: number | null, start: number, entries: Entry[],
 *   top: Place[], near: Place[], terms: string[], waiting: number, outdated: boolean, errors: string[]}} Listing
 * @typedef {{version: string, books: string[], sets: string[], default: string, publishing: boolean,
 *   failure: string | null}} Dataset
 * @typedef {Record<string, {image: string, box: Box}[]>} Faces
 * @typedef {{state: Dataset, list: Listing, page: View, faces: Faces}} Replies
 */

export {};
