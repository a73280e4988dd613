// A value's text, in which no difference can hide: not in white space, and not past the point where it is cut.
import { number, span } from "./parts.js";
import { Component, h } from "./preact.js";

// A long text shows this many characters until it is expanded, from a little before its difference.
const shownLength = 120, context = 30;
// In a shorter text, a difference is plain without a mark unless it is invisible.
const plainLength = 30;

// These are all the invisible characters but a single space between others.
const invisible = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]|^ | $| (?= )|(?<= ) )/u;
// Within a difference every space counts, and so does an accent, which may equal a letter that has it built in.
const subtle = /([\p{C}\p{Z}\p{M}\p{Default_Ignorable_Code_Point}])/u;
const symbols = { " ": "·", "\t": "→", "\n": "↵\n", "\r": "␍" };

const splitsPair = (text, at) => text.codePointAt(at - 1) > 0xffff;

const boundary = (text, at) => (splitsPair(text, at) ? at - 1 : at);

// differenceOf returns, for each text, the start and the end of what is left between their common start and their common end.
export function differenceOf(a, b) {
  const shorter = Math.min(a.length, b.length);
  let start = 0, kept = 0;
  while (start < shorter && a[start] === b[start]) start++;
  start = boundary(a, start);
  while (kept < shorter - start && a.at(-1 - kept) === b.at(-1 - kept)) kept++;
  if (splitsPair(a, a.length - kept)) kept--;
  return [[start, a.length - kept], [start, b.length - kept]];
}

function reveal(text, pattern) {
  const symbolOf = (character) => symbols[character] ?? `[U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
  return text.split(pattern).map((part, index) => (index % 2 ? span("invisible", symbolOf(part)) : part));
}

// split cuts the shown part of a text at its difference.
function split(text, from, to, [start, end]) {
  const [before, within, after] = [text.slice(from, start), text.slice(start, Math.min(end, to)), text.slice(end, to)];
  const isSubtle = [...within.slice(0, plainLength)].every((character) => subtle.test(character)) || (within.length <= 2 && subtle.test(within));
  if (!within || (!isSubtle && text.length <= plainLength)) return reveal(text.slice(from, to), invisible);
  // A space beside the difference is not at an end of the text.
  const [, head, gapBefore] = before.match(/^(.*?)((?<=\S) )?$/s), [, gapAfter, rest] = after.match(/^( (?=\S))?(.*)$/s);
  return [reveal(head, invisible), gapBefore, h("mark", {}, reveal(within, isSubtle ? subtle : invisible)), gapAfter, reveal(rest, invisible)];
}

export class Text extends Component {
  render({ text, differs = [0, 0] }, { expanded }) {
    const isLong = text.length > shownLength, isCut = isLong && !expanded;
    const from = isCut ? boundary(text, Math.max(0, differs[0] - context)) : 0;
    const to = isCut ? boundary(text, Math.min(text.length, from + shownLength)) : text.length;
    return [
      h("bdi", { class: text.length > plainLength ? "long" : "" }, from > 0 && "…\u2060", split(text, from, to, differs), to < text.length && "…"),
      isLong && h("button", { class: "expand", "aria-expanded": !isCut, onClick: () => this.setState({ expanded: isCut }) },
        isCut ? `Show all ${number(text.length)} characters` : "Show less"),
    ];
  }
}
