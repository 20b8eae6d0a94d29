// A seed as a spreadsheet. Only the rows in view are in the page, so its size does not matter.
import { fromText, toText } from "./clipboard.js";
import { fill, h } from "./dom.js";
import { Entry } from "./entry.js";

const HEIGHT = 30;
const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-15, 0],
  PageDown: [15, 0],
};
const between = (value, most) => Math.max(0, Math.min(value, most));

export class Grid {
  /** `choices(row, header)` gives [name, help] pairs. `onmove(row, header)` hears of the active cell. */
  constructor(draft, { readOnly, choices, onmove, signal }) {
    Object.assign(this, { draft, readOnly, choices, onmove, at: [0, 0], anchor: [0, 0], faults: new Map() });
    this.headers = draft.headers;
    this.entry = new Entry((text, key) => this.typed(text, key));
    this.columns = [h("col"), ...this.headers.map(() => h("col"))];
    this.body = h("tbody");
    const head = h(
      "thead",
      h(
        "tr",
        h("th"),
        this.headers.map((header) => h("th", header)),
      ),
    );
    this.table = h("table", { role: "grid" }, h("colgroup", this.columns), head, this.body);
    this.element = h(".grid", { tabIndex: 0, "aria-label": draft.file }, this.table, this.entry.element);
    this.element.onscroll = () => this.paint();
    this.element.onkeydown = (event) => this.key(event);
    this.element.onmousedown = (event) => this.point(event);
    this.element.onmouseover = (event) => event.buttons === 1 && !this.entry.isOpen && this.point(event, true);
    for (const kind of ["copy", "cut", "paste"])
      document.addEventListener(kind, (event) => this.clip(event), { signal });
    this.fit();
  }

  get rows() {
    return this.draft.rows;
  }

  /** The chosen block, as its first and last row and column. */
  get block() {
    const [rows, columns] = [0, 1].map((axis) => [this.at[axis], this.anchor[axis]].sort((a, b) => a - b));
    return [...rows, ...columns];
  }

  text(row, column) {
    return this.rows[row]?.cells[this.headers[column]] ?? "";
  }

  fit() {
    const sample = this.rows.length > 2000 ? [...this.rows.slice(0, 1000), ...this.rows.slice(-1000)] : this.rows;
    const widths = this.headers.map((header) => {
      const longest = sample.reduce(
        (most, row) => Math.max(most, row.cells[header]?.length ?? 0),
        header.length * 1.15,
      );
      return Math.min(Math.max(longest * 8.2 + 20, 64), 300);
    });
    widths.unshift(22 + 8 * String(this.rows.length + 1).length);
    widths.slice(0, -1).forEach((width, index) => (this.columns[index].style.width = `${width}px`));
    this.table.style.width = `${widths.reduce((sum, width) => sum + width)}px`;
    this.paint();
  }

  paint() {
    const total = this.rows.length + !this.readOnly;
    const first = between(Math.floor(this.element.scrollTop / HEIGHT) - 10, Math.max(total - 1, 0));
    const last = Math.min(total, first + Math.ceil(innerHeight / HEIGHT) + 20);
    const gap = (rows) => {
      const cell = h("td", { colSpan: this.headers.length + 1 });
      cell.style.height = `${rows * HEIGHT}px`;
      return rows > 0 && h("tr.gap", cell);
    };
    const lines = Array.from({ length: last - first }, (_, index) => this.line(first + index));
    fill(this.body, gap(first), lines, gap(total - last));
  }

  line(index) {
    const [top, bottom, left, right] = this.block;
    const row = this.rows[index];
    const faults = this.faults.get(index) ?? [];
    const cells = this.headers.map((header, column) => {
      const text = this.text(index, column);
      const isActive = index === this.at[0] && column === this.at[1];
      const isChosen = index >= top && index <= bottom && column >= left && column <= right;
      const isChanged = row && text !== (row.origin?.[header] ?? "");
      const isWrong = faults.some((fault) => fault.header === header);
      const classes = [
        isActive && "active",
        isChosen && !isActive && "chosen",
        isChanged && "changed",
        isWrong && "wrong",
      ];
      const properties = {
        "data-at": `${index},${column}`,
        title: text.length > 36 && !isWrong ? text : null,
        "aria-invalid": isWrong || null,
      };
      return h(["td", ...classes.filter(Boolean)].join("."), properties, text.replaceAll("\n", " "));
    });
    const fault = faults.map(({ message }) => message).join("\n") || null;
    const label = h("th", { "data-at": `${index},-1` }, row ? String(index + 1) : "+");
    return h(fault ? "tr.faulty" : row ? "tr" : "tr.ghost", { title: fault }, label, cells);
  }

  move(row, column, isExtending = false) {
    this.at = [between(row, this.rows.length - this.readOnly), between(column, this.headers.length - 1)];
    if (!isExtending) this.anchor = this.at;
    const view = this.element;
    view.scrollTop = Math.min(
      this.at[0] * HEIGHT,
      Math.max(view.scrollTop, (this.at[0] + 2) * HEIGHT - view.clientHeight),
    );
    this.paint();
    const cell = this.body.querySelector(".active");
    const right = cell ? cell.offsetLeft + cell.offsetWidth - view.clientWidth : 0;
    if (cell) view.scrollLeft = Math.min(cell.offsetLeft - 70, Math.max(view.scrollLeft, right));
    this.onmove(this.rows[this.at[0]]?.cells ?? {}, this.headers[this.at[1]]);
  }

  point(event, isDrag = false) {
    const [row, column] = event.target.dataset.at?.split(",").map(Number) ?? [];
    if (row == null || (isDrag && (column < 0 || String([row, column]) === String(this.at)))) return;
    event.preventDefault();
    this.element.focus();
    // A touch screen has no double click, and no key to start typing with.
    const isSecondTap = !isDrag && String([row, column]) === String(this.at) && matchMedia("(pointer: coarse)").matches;
    const isExtending = isDrag || event.shiftKey;
    if (column < 0) this.anchor = [isExtending ? this.anchor[0] : row, this.headers.length - 1];
    this.move(row, column, isExtending || column < 0);
    if ((event.detail === 2 || isSecondTap) && column >= 0) this.edit(this.text(row, column));
  }

  key(event) {
    const [row, column] = this.at;
    const isCommand = (event.ctrlKey || event.metaKey) && !event.altKey;
    const last = [this.rows.length - 1, this.headers.length - 1];
    const commands = {
      a: () => ((this.anchor = last), this.move(0, 0, true)),
      d: () => this.fillDown(),
      y: () => this.draft.redo(),
      z: () => (event.shiftKey ? this.draft.redo() : this.draft.undo()),
    };
    if (MOVES[event.key]) {
      const [down, right] = MOVES[event.key].map((step) => step * (isCommand ? 1e9 : 1));
      this.move(isCommand ? Math.min(row + down, last[0]) : row + down, column + right, event.shiftKey);
    } else if (event.key === "Tab") {
      const next = column + (event.shiftKey ? -1 : 1);
      // At the edge the key leaves the grid, as it must for those who have no mouse.
      if (next < 0 || next > last[1]) return;
      this.move(row, next);
    } else if (event.key === "Home" || event.key === "End") {
      const edge = event.key === "Home" ? [0, 0] : last;
      this.move(isCommand ? edge[0] : row, edge[1], event.shiftKey);
    } else if (event.key === "Enter" || event.key === "F2") this.edit(this.text(row, column));
    else if (event.key === "Delete" || event.key === "Backspace") this.writeBlock(() => "");
    else if (isCommand && commands[event.key.toLowerCase()]) commands[event.key.toLowerCase()]();
    else {
      // The letter then lands in the box that has just taken the focus.
      if (!isCommand && (event.key.length === 1 || ["Dead", "Process"].includes(event.key))) this.edit("");
      return;
    }
    event.preventDefault();
  }

  edit(text) {
    if (this.readOnly) return;
    this.move(...this.at);
    const row = this.rows[this.at[0]]?.cells ?? this.draft.defaults;
    this.entry.open(this.body.querySelector(".active"), text, this.choices(row, this.headers[this.at[1]]));
  }

  typed(text, key) {
    const [row, column] = this.at;
    if (text != null && text !== this.text(row, column)) this.write(row, column, [[text]]);
    if (!key) return;
    this.element.focus();
    const step = key.shiftKey ? -1 : 1;
    const [down, right] = { Enter: [step, 0], Tab: [0, step], ...MOVES }[key.key] ?? [0, 0];
    this.move(row + down, column + right);
  }

  write(top, left, block) {
    if (this.readOnly) return;
    const rows = [...this.rows];
    block.forEach((texts, down) => {
      const row = rows[top + down] ?? { cells: this.draft.defaults };
      const typed = texts
        .slice(0, this.headers.length - left)
        .map((text, right) => [this.headers[left + right], text.trim()]);
      rows[top + down] = { ...row, cells: { ...row.cells, ...Object.fromEntries(typed) } };
    });
    this.draft.change(rows);
  }

  mapBlock(text) {
    const [top, bottom, left, right] = this.block;
    const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);
    return range(top, Math.min(bottom, this.rows.length - 1)).map((row) =>
      range(left, right).map((column) => text(row, column)),
    );
  }

  writeBlock(text) {
    this.write(this.block[0], this.block[2], this.mapBlock(text));
  }

  fillDown() {
    const [top, bottom] = this.block;
    this.writeBlock((row, column) => this.text(top === bottom ? Math.max(top - 1, 0) : top, column));
  }

  clip(event) {
    if (document.activeElement !== this.element) return;
    event.preventDefault();
    if (event.type !== "paste") {
      event.clipboardData.setData("text/plain", toText(this.mapBlock((row, column) => this.text(row, column))));
      if (event.type === "cut") this.writeBlock(() => "");
      return;
    }
    const block = fromText(event.clipboardData.getData("text/plain"));
    if (block.flat().length === 1 && this.block[0] < this.rows.length) this.writeBlock(() => block[0][0]);
    else this.write(this.block[0], this.block[2], block);
  }

  insertRow() {
    const place = Math.min(this.block[1] + 1, this.rows.length);
    this.draft.change(this.rows.toSpliced(place, 0, { cells: this.draft.defaults }));
    this.move(place, this.rows[place].cells[this.headers[0]] ? 1 : 0);
  }

  deleteRows() {
    const [top, bottom] = this.block;
    this.draft.change(this.rows.toSpliced(top, bottom - top + 1));
    this.move(top, this.at[1]);
  }

  shiftRows(step) {
    const [top, bottom] = this.block;
    if (top + step < 0 || bottom + Math.max(step, 0) >= this.rows.length) return;
    const others = this.rows.toSpliced(top, bottom - top + 1);
    this.draft.change([
      ...others.slice(0, top + step),
      ...this.rows.slice(top, bottom + 1),
      ...others.slice(top + step),
    ]);
    this.anchor = [this.anchor[0] + step, this.anchor[1]];
    this.move(this.at[0] + step, this.at[1], true);
  }

  /** The next row that holds the text, after the active one. */
  find(text) {
    for (let step = 1; step <= this.rows.length; step++) {
      const row = (this.at[0] + step) % this.rows.length;
      const column = this.headers.findIndex((_, index) =>
        this.text(row, index).toLowerCase().includes(text.toLowerCase()),
      );
      if (column >= 0) return this.move(row, column);
    }
  }
}
