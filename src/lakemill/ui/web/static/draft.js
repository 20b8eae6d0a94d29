// Unsaved rows of one seed. Drafts outlive their page, so that looking elsewhere in the app loses no work.
import { get } from "./api.js";

const UNDO_STEPS = 200;
const drafts = new Map();
// By a draft's list of rows, the onboardings that it came from. So undoing or discarding their rows drops them too.
const offers = new WeakMap();
const key = (cells) =>
  JSON.stringify(
    Object.entries(cells)
      .filter(([, text]) => text)
      .sort(),
  );

export const unsaved = () => [...drafts.values()].filter((draft) => draft.isDirty);
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());

export async function openDraft(seed, domain, table) {
  const name = JSON.stringify([seed, domain, table]);
  if (!drafts.get(name)?.isDirty) drafts.set(name, await new Draft(seed, domain, table).load());
  return drafts.get(name);
}

class Draft {
  constructor(seed, domain = "", table = "") {
    Object.assign(this, { seed, domain, table, onchange() {} });
    this.defaults = table ? { [seed === "marts" ? "mart" : "table"]: table } : {};
  }

  async load() {
    const { file, headers, version, rows } = await get(`seeds/${this.seed}`, {
      domain: this.domain,
      table: this.table,
    });
    // A row is never altered, only replaced, so a step of undo costs one list.
    const base = rows.map((cells) => ({ cells, origin: cells }));
    return Object.assign(this, { file, headers, version, base, rows: base, past: [], future: [] });
  }

  get isDirty() {
    const differs = (row, index) => row !== this.base[index] && key(row.cells) !== key(this.base[index].cells);
    return this.rows.length !== this.base.length || this.rows.some(differs);
  }

  get edit() {
    const { seed, domain, version } = this;
    return { seed, domain, version, tables: this.table ? [this.table] : [], rows: this.rows.map((row) => row.cells) };
  }

  get offers() {
    return offers.get(this.rows) ?? [];
  }

  change(rows, offered = this.offers) {
    if (rows !== this.base) offers.set(rows, offered);
    Object.assign(this, { past: [...this.past.slice(1 - UNDO_STEPS), this.rows], rows, future: [] }).onchange();
  }

  undo() {
    this.step(this.past, this.future);
  }

  redo() {
    this.step(this.future, this.past);
  }

  step(from, to) {
    if (!from.length) return;
    to.push(this.rows);
    this.rows = from.pop();
    this.onchange();
  }

  /** Puts this draft's changes on top of the rows as they are now. Where both changed a row, both versions stay. */
  async merge() {
    const { base, rows: mine, offers: offered } = this;
    await this.load();
    const waiting = Map.groupBy(this.base, (row) => key(row.cells));
    const theirs = new Map(base.map((row) => [row.origin, waiting.get(key(row.cells))?.shift()]));
    const rows = [];
    let clashes = 0;
    for (const row of mine) {
      const same = row.origin && theirs.get(row.origin);
      const isChanged = !row.origin || key(row.cells) !== key(row.origin);
      if (same) rows.push({ cells: row.cells, origin: same.origin });
      else if (isChanged) rows.push({ cells: row.cells });
      clashes += Boolean(row.origin && !same && isChanged);
    }
    const matched = new Set(theirs.values());
    let place = 0;
    for (const row of this.base) {
      if (!matched.has(row)) rows.splice(place++, 0, row);
      else if (rows[place]?.origin === row.origin) place++;
      else place = rows.findIndex((each) => each.origin === row.origin) + 1 || place;
    }
    this.change(rows, offered);
    return clashes;
  }
}
