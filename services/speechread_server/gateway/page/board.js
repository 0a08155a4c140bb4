// The board of phrases to tap. It has pages instead of scrolling, so each phrase keeps its place.

import { $, element, fitText, write } from "./dom.js";

const CELL_PIXELS = { width: 150, height: 46 };
const MOST = { columns: 4, rows: 5 };
const FEWEST_CELLS = 6;
let onPick;
let [all, recent, page] = [[], null, 0];

export function workBoard(pick, recentLines) {
  onPick = pick;
  $("board-more").onclick = () => render(page + 1);
  $("board-recent").onclick = () => {
    // A copy, so that a phrase that is said meanwhile moves nothing.
    recent = recent ? null : [...recentLines()];
    render(0);
  };
  new ResizeObserver(() => render(page)).observe($("board"));
}

// `lines` have `text` and `shown`.
export function showBoard(lines) {
  if (JSON.stringify(lines) === JSON.stringify(all)) return;
  [all, recent] = [lines, null];
  render(0);
}

export function showAllPhrases() {
  recent = null;
  render(0);
}

function render(wanted) {
  const [board, lines] = [$("board"), recent ?? all];
  const room = (pixels, cell, most) => Math.min(Math.max(Math.floor(pixels / cell), 1), most);
  // A few phrases get larger buttons.
  const count = Math.max(all.length, FEWEST_CELLS);
  const mostRows = room(board.clientHeight, CELL_PIXELS.height, MOST.rows);
  const columns = Math.min(room(board.clientWidth, CELL_PIXELS.width, MOST.columns), Math.max(Math.ceil(count / mostRows), 2));
  const rows = Math.min(mostRows, Math.ceil(count / columns));
  const pages = Math.max(Math.ceil(lines.length / (columns * rows)), 1);
  page = wanted % pages;
  const cell = (line) => element("button", { type: "button", dir: "auto", onclick: () => onPick(line) }, line.shown);
  const row = (_, number) => {
    const first = (page * rows + number) * columns;
    return element("div", { className: "keys scan-group" }, ...lines.slice(first, first + columns).map(cell));
  };
  board.style.setProperty("--columns", columns);
  board.replaceChildren(...Array.from({ length: rows }, row));
  board.querySelectorAll("button").forEach(fitText);
  $("board-more").disabled = pages === 1;
  write("board-more", pages === 1 ? "More" : `More (${page + 1} of ${pages})`);
  write("board-recent", recent ? "All phrases" : "Recent");
}
