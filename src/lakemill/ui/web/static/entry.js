// The box in which a cell is typed, with the choices that fit what has been typed so far.
import { fill, h } from "./dom.js";

export class Entry {
  /** `finish(text, key)` gets null for text when the typing is given up. */
  constructor(finish) {
    this.finish = finish;
    this.input = h("input", { spellcheck: false, autocomplete: "off", "aria-label": "Cell" });
    this.list = h(".choices", { role: "listbox", tabIndex: -1 });
    this.element = h(
      ".entry",
      { hidden: true, onmousedown: (event) => event.stopPropagation() },
      this.input,
      this.list,
    );
    this.input.oninput = () => this.offer(this.input.value);
    this.input.onkeydown = (event) => this.key(event);
    this.input.onblur = () => document.hasFocus() && this.close(this.input.value);
    this.list.onmousedown = (event) => event.preventDefault();
  }

  open(cell, text, choices) {
    Object.assign(this, { choices, isOpen: true, before: text });
    const width = Math.max(cell.offsetWidth, Math.min(text.length * 8 + 30, 560));
    Object.assign(this.element.style, {
      left: `${cell.offsetLeft}px`,
      top: `${cell.offsetTop}px`,
      width: `${width}px`,
    });
    this.element.hidden = false;
    this.shown = this.input.value = text.replaceAll("\n", " ");
    this.input.focus();
    this.offer("");
    this.element.scrollIntoView({ block: "nearest" });
  }

  close(text, key) {
    if (!this.isOpen) return;
    this.isOpen = false;
    // A box of one line would flatten a cell of several that was only looked at.
    this.finish(text && text === this.shown ? this.before : text, key);
    this.element.hidden = true;
  }

  offer(typed) {
    const word = typed.trim().toLowerCase();
    const fitting = this.choices.filter(([name, help]) =>
      `${name} ${word.length > 2 ? help : ""}`.toLowerCase().includes(word),
    );
    this.offered = fitting.sort(([a], [b]) => b.startsWith(word) - a.startsWith(word)).slice(0, 100);
    this.picked = -1;
    const option = ([name, help]) =>
      h("div", { role: "option", onclick: () => this.close(name, {}) }, name, h("small", help?.replaceAll("`", "")));
    fill(this.list, this.offered.map(option));
  }

  key(event) {
    event.stopPropagation();
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || ["Enter", "Tab", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (step && this.offered.length) {
      this.picked = Math.max(0, Math.min(this.picked + step, this.offered.length - 1));
      [...this.list.children].forEach((option, index) => option.setAttribute("aria-selected", index === this.picked));
      this.list.children[this.picked].scrollIntoView({ block: "nearest" });
    } else {
      this.close(event.key === "Escape" ? null : (this.offered[this.picked]?.[0] ?? this.input.value), event);
    }
  }
}
