// Marking the words of the search in a text.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import { state } from "./state.js";

// A letter with its accents. A half-width kana's are letters of their own.
const LETTER = /[\s\S][\p{M}\uff9e\uff9f]*/gu;

/** @type {(text: string) => Child[]} Like the server, it passes over case, width and line breaks. */
export function marked(text) {
  const terms = state.listing?.terms ?? [];
  if (!terms.length) return [text];
  const letters = text.match(LETTER) ?? [];
  const folded = letters.map((letter) => letter.normalize("NFKC").toLowerCase().trim());
  const owners = folded.flatMap((letter, index) => Array(letter.length).fill(index));
  const whole = folded.join("");
  const isMarked = letters.map(() => false);
  for (const term of terms.map((each) => each.replace(/\s/g, ""))) {
    for (let at = whole.indexOf(term); at >= 0; at = whole.indexOf(term, at + term.length)) {
      isMarked.fill(true, owners[at], owners[at + term.length - 1] + 1);
    }
  }
  const starts = [...letters.keys()].filter((index) => isMarked[index] !== isMarked[index - 1]);
  return starts.map((start, run) => {
    const piece = letters.slice(start, starts[run + 1]).join("");
    return isMarked[start] ? h("mark", {}, piece) : piece;
  });
}
