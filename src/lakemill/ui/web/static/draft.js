// Unsaved rows of one seed. Drafts outlive their page, a reload and a restart of the server.
import { get, me, post } from "./api.js";

const UNDO_STEPS = 200;
const drafts = new Map();
// By a draft's list of rows, the onboardings that it came from. So undoing or discarding their rows drops them too.
const offers = new WeakMap();
let owner = null;
export const key = (cells) =>
  JSON.stringify(
    Object.entries(cells)
      .filter(([, text]) => text)
      .sort(),
  );

export const unsaved = () => [...drafts.values()].filter((draft) => draft.isDirty);
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());

/** Takes up the drafts that this browser tab holds for whoever is signed in. */
export function restoreDrafts() {
  const name = JSON.stringify(["drafts", me.project, me.target, me.name]);
  if (owner === name) return;
  owner = name;
  drafts.clear();
  for (const { rows, base, offered, ...rest } of JSON.parse(sessionStorage.getItem(owner) ?? "[]")) {
    const draft = Object.assign(new Draft(rest.seed, rest.domain, rest.table), rest, { past: [], future: [] });
    draft.base = base.map((cells) => ({ cells, origin: cells }));
    offers.set((draft.rows = rows), offered);
    drafts.set(draft.name, draft);
  }
}

function store() {
  try {
    sessionStorage.setItem(owner, JSON.stringify(unsaved()));
  } catch {
    // Too large for the browser's storage. An older state must not come back in its place.
    sessionStorage.removeItem(owner);
  }
}

export async function openDraft(seed, domain, table) {
  const fresh = new Draft(seed, domain, table);
  const draft = drafts.get(fresh.name) ?? fresh;
  if (!draft.isDirty) {
    const read = await draft.read();
    if (read.version !== draft.version && !draft.isDirty) draft.reset(read);
  }
  drafts.set(draft.name, draft);
  return draft;
}

class Draft {
  constructor(seed, domain = "", table = "") {
    Object.assign(this, { seed, domain, table, base: [], rows: [], onchange() {} });
    this.name = JSON.stringify([seed, domain, table]);
    this.defaults = table ? { [seed === "marts" ? "mart" : "table"]: table } : {};
  }

  read() {
    return get(`seeds/${this.seed}`, { domain: this.domain, table: this.table });
  }

  /** `text` is there only for a file that cannot be split into rows. */
  reset({ file, headers, version, rows, text, problems }) {
    // A row is never altered, only replaced, so a step of undo costs one list.
    const base = rows.map((cells) => ({ cells, origin: cells }));
    Object.assign(this, { file, headers, version, base, rows: base, past: [], future: [] });
    Object.assign(this, { text, baseText: text, problems });
    store();
  }

  async load() {
    this.reset(await this.read());
  }

  toJSON() {
    const { seed, domain, table, file, headers, version, rows, text, baseText, problems } = this;
    const base = this.base.map((row) => row.cells);
    return { seed, domain, table, file, headers, version, base, rows, text, baseText, problems, offered: this.offers };
  }

  get isDirty() {
    const differs = (row, index) => row !== this.base[index] && key(row.cells) !== key(this.base[index].cells);
    return this.text !== this.baseText || this.rows.length !== this.base.length || this.rows.some(differs);
  }

  get edit() {
    const { seed, domain, version, text } = this;
    const rows = this.rows.map((row) => row.cells);
    return { seed, domain, version, text, tables: this.table ? [this.table] : [], rows };
  }

  get offers() {
    return offers.get(this.rows) ?? [];
  }

  change(rows, offered = this.offers) {
    if (rows !== this.base) offers.set(rows, offered);
    Object.assign(this, { past: [...this.past.slice(1 - UNDO_STEPS), this.rows], rows, future: [] }).changed();
  }

  type(text) {
    Object.assign(this, { text }).changed();
  }

  discard() {
    this.text = this.baseText;
    this.change(this.base);
  }

  changed() {
    store();
    this.onchange();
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
    this.changed();
  }

  /** Puts this draft on top of the rows as they are now. If any conflict is unsettled, it only gives those. */
  async merge(choices = {}, version = null) {
    const base = this.base.map((row) => row.cells);
    const { theirs, rows, origins, conflicts } = await post("merge", { ...this.edit, base, choices });
    // The choices were made about an earlier state of their rows.
    if (version && version !== theirs.version) return this.merge();
    if (!conflicts.length) {
      const offered = this.offers;
      this.reset(theirs);
      this.change(
        rows.map((cells, index) => ({ cells, origin: theirs.rows[origins[index]] })),
        offered,
      );
    }
    return { conflicts, version: theirs.version };
  }
}
