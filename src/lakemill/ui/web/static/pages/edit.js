// One table, one whole domain, or the shared seeds: their rows to edit, checked while they are typed.
import { get, link, may, me, path, post } from "../api.js";
import { badge, delayed, fill, h, notice, number, prose } from "../dom.js";
import { openDraft } from "../draft.js";
import { Grid } from "../grid.js";
import { problem } from "../health.js";
import { choices, explain } from "../help.js";
import { run } from "../job.js";
import { rowsTab } from "../rows.js";
import { editsOf, Saving } from "../saving.js";

const TITLES = {
  rules: "Rules",
  columns: "Columns",
  tables: "Source",
  marts: "Definition",
  quarantine: "Quarantine",
  rows: "Data",
  blueprints: "Blueprints",
  connections: "Connections",
  assets: "Assets",
};

export async function render({ domain = "", table = "", tab }, signal) {
  const describe = () => (table ? get(`tables/${path(domain, table)}`) : {});
  const [catalogue, about] = await Promise.all([get("catalogue"), describe()]);
  const own = {
    table: ["rules", "columns", "tables"],
    mart: ["marts", "rules", "columns"],
    model: ["rules", "columns"],
  };
  const shared = ["blueprints", ...(may("admin") ? ["connections", "assets"] : [])];
  const seeds = table ? own[about.kind] : domain ? ["tables", "columns", "rules", "marts"] : shared;
  const drafts = await Promise.all(seeds.map((seed) => openDraft(seed, domain, table)));
  const editor = new Editor({ domain, table, catalogue, about, describe, drafts, signal });
  editor.open(editor.tabs.includes(tab) ? tab : (drafts.find((draft) => draft.text != null) ?? drafts[0]).seed);
  editor.check();
  return editor.element;
}

class Editor {
  constructor(parts) {
    Object.assign(this, parts, { problems: [], checks: 0, isChecking: true });
    const { domain, table, drafts } = parts;
    this.readOnly = !may("editor", domain);
    this.tabs = [
      ...drafts.map((draft) => draft.seed),
      ...(table ? ["quarantine", ...(this.readOnly ? [] : ["rows"])] : []),
    ];
    this.run = domain && (() => run([table ? `${domain}.${table}` : domain], () => this.refresh()));
    this.saving = new Saving(drafts, () => this.refresh());
    this.checkSoon = delayed(350, () => this.check());
    for (const draft of drafts) draft.onchange = () => this.changed();
    [this.head, this.bar, this.body, this.findings] = [
      h(".stack.tight"),
      h("nav.tabs"),
      h(".stack"),
      h(".stack.tight.problems"),
    ];
    this.element = h(".stack", this.head, this.bar, this.body);
    addEventListener("keydown", (event) => this.shortcut(event), { signal: parts.signal, capture: true });
  }

  get isDirty() {
    return this.drafts.some((draft) => draft.isDirty);
  }

  get notes() {
    if (!this.isDirty) return [];
    return [...new Set(this.drafts.flatMap((draft) => draft.offers).flatMap((offer) => offer.notes))];
  }

  get canSave() {
    return this.isDirty && (this.isChecking || !this.problems.some((each) => each.is_new));
  }

  shortcut(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    document.activeElement.closest(".grid")?.focus();
    if (this.canSave && !document.querySelector("dialog")) this.saving.ask();
  }

  changed() {
    this.checks++;
    this.isChecking = true;
    this.grid?.fit();
    this.paint();
    this.checkSoon();
  }

  async refresh() {
    this.about = await Promise.resolve(this.describe()).catch((error) => {
      if (error.status === 404 && !this.signal.aborted) location.hash = link("tables");
      return this.about;
    });
    if (this.signal.aborted) return;
    this.open(this.tab);
    this.check();
  }

  /** One request at a time. If more was typed meanwhile, its answer is dropped and another follows. */
  async check() {
    if (this.readOnly || this.isAsking) return;
    const turn = this.checks;
    this.isAsking = true;
    const failed = (error) => ({ problems: error.problems ?? [{ message: error.message, is_new: false, error }] });
    const { problems } = await post("check", {
      edits: editsOf(this.drafts),
      scopes: this.drafts.map(({ edit: { seed, domain, tables } }) => ({ seed, domain, tables })),
      domain: this.domain,
    }).catch(failed);
    this.isAsking = false;
    if (turn !== this.checks) return this.checkSoon();
    Object.assign(this, { problems, isChecking: false }).paint();
  }

  open(tab, row = 0, column = 0) {
    this.tab = tab;
    // A save may end after its page was left.
    if (!location.hash.startsWith("#/edit")) return;
    history.replaceState(null, "", link("edit", { domain: this.domain, table: this.table, tab }));
    const draft = this.drafts.find((each) => each.seed === tab);
    this.grid = null;
    const rows = () => rowsTab(this.domain, this.table, tab, (reason) => this.mend(reason));
    fill(this.body, !draft ? rows() : draft.text == null ? this.workbench(draft) : this.asText(draft));
    this.paint();
    this.grid?.move(row, column);
    if (!document.querySelector("dialog")) this.grid?.element.focus({ preventScroll: true });
  }

  /** Opens the row behind a reason such as `net_kg: between 1..30000`. */
  mend(reason) {
    const [, column, rule] = reason.match(/^(?:(.+?): )?(\S+)/);
    const seed = rule === "type" ? "columns" : /key/.test(rule) && this.tabs.includes("tables") ? "tables" : "rules";
    const draft = this.drafts.find((each) => each.seed === seed);
    const score = ({ cells }) => {
      const named = cells.rule?.toLowerCase();
      const isInBlueprint =
        Object.hasOwn(this.catalogue.blueprints, named) &&
        this.catalogue.blueprints[named].some((step) => step.startsWith(rule));
      return (
        4 * (named === rule || isInBlueprint) +
        2 * (cells.column?.toLowerCase() === column) +
        (reason.endsWith(` ${cells.argument}`) ? 1 : 0)
      );
    };
    const scores = draft.rows.map(score);
    const header = { columns: "type", tables: "keys", rules: "argument" }[seed];
    this.open(seed, scores.indexOf(Math.max(...scores)), draft.headers.indexOf(header));
  }

  /** A file that cannot be split into rows is mended as it is written. */
  asText(draft) {
    const box = h("textarea", {
      value: draft.text,
      readOnly: this.readOnly,
      spellcheck: false,
      wrap: "off",
      "aria-label": "The file",
    });
    box.oninput = () => draft.type(box.value);
    this.showLine = (line) => {
      const lines = box.value.split("\n");
      const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
      box.focus();
      box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
      box.scrollTop = (line - 5) * parseFloat(getComputedStyle(box).lineHeight);
    };
    const [{ line, message }] = draft.problems;
    if (!draft.baseText) return notice("bad", `This file ${message}`);
    setTimeout(() => box.isConnected && this.showLine(line));
    const lead = `Line ${line} cannot be read, so the whole file is shown as text: ${message} Mend it and save, and the grid comes back.`;
    return h(".stack.tight", notice("warn", lead), box, this.findings);
  }

  workbench(draft) {
    const help = h("aside.card.stack.help");
    const rowsOf = (seed) => this.drafts.find((each) => each.seed === seed)?.rows.map((row) => row.cells) ?? [];
    const names = {
      tables: () =>
        [...new Set([...rowsOf("tables"), ...rowsOf("marts")].map((row) => row.table ?? row.mart))]
          .filter(Boolean)
          .map((name) => [name, ""]),
      columns: (table) => {
        const listed = rowsOf("columns")
          .filter((row) => row.table === table && row.column)
          .map((row) => [row.column, row.type]);
        return [...new Map([...Object.entries(this.about.columns ?? {}), ...listed])].filter(
          ([name]) => name[0] !== "_",
        );
      },
    };
    const grid = (this.grid = new Grid(draft, {
      readOnly: this.readOnly,
      signal: this.signal,
      choices: (row, header) => choices(this.catalogue, names, draft.seed, row, header),
      onmove: (row, header) => fill(help, explain(this.catalogue, draft.seed, row, header)),
    }));
    const tool = (text, action) => h("button.small", { onclick: () => (action(), grid.element.focus()) }, text);
    const find = h("input.small", { type: "search", placeholder: "Find, then Enter", "aria-label": "Find" });
    find.onkeydown = (event) => event.key === "Enter" && grid.find(find.value);
    const tools = !this.readOnly && [
      tool("Insert row", () => grid.insertRow()),
      tool("Delete rows", () => grid.deleteRows()),
      tool("Move up", () => grid.shiftRows(-1)),
      tool("Move down", () => grid.shiftRows(1)),
      tool("Undo", () => draft.undo()),
      tool("Redo", () => draft.redo()),
    ];
    return h(
      ".workbench",
      h(".stack.tight", h(".row", tools, h("span.grow"), find), grid.element, this.findings),
      help,
    );
  }

  paint() {
    // A button that is replaced between press and release loses its click.
    const state = JSON.stringify([this.isDirty, this.canSave, this.about, this.notes]);
    if (state !== this.headState) this.paintHead();
    this.headState = state;
    fill(
      this.bar,
      this.tabs.map((name) => this.tabLink(name)),
    );
    if (this.grid) {
      const here = this.problems.filter((each) => !this.isChecking && each.seed === this.tab && each.row != null);
      this.grid.faults = Map.groupBy(here, (each) => each.row);
      this.grid.paint();
    }
    const calm = this.isChecking ? "Checking…" : "✓ No mistakes";
    const shown = this.problems.slice(0, 50).map((each) => this.problemLine(each));
    fill(this.findings, !this.readOnly && (shown.length ? shown : h("p.soft", calm)));
  }

  paintHead() {
    const { domain, table, about } = this;
    const title = table ? [h("a", { href: link("edit", { domain }) }, domain, " / "), table] : domain || "Shared seeds";
    const discard = () => this.drafts.forEach((draft) => (draft.isDirty || draft.offers.length > 0) && draft.discard());
    const isHeld = about.problems?.some(
      ({ state, aspect, detail }) => (state === "held" && aspect !== "copy") || detail.includes("Accept and run"),
    );
    const accept = () => run([`${domain}.${table}`], () => this.refresh(), true);
    const actions = !this.readOnly && [
      this.isDirty && h("span.badge.warn", "Unsaved changes"),
      this.isDirty && h("button", { onclick: discard }, "Discard"),
      h("button", { disabled: !this.canSave, onclick: () => this.saving.preview() }, "Preview"),
      h(
        "button.primary",
        { disabled: !this.canSave, onclick: () => this.saving.ask() },
        me.review ? "Send for review" : "Save",
      ),
      this.run && h("button", { disabled: this.isDirty, onclick: this.run, title: "Runs the saved seeds" }, "Run"),
      isHeld && h("button", { disabled: this.isDirty, onclick: accept }, "Accept and run"),
    ];
    fill(
      this.head,
      h(".row", h("h1", title), table && badge(about.status), h("span.soft.grow", about.description), actions),
      (about.problems ?? []).map((each) => problem(`${domain}.${table}`, each)),
      this.notes.length > 0 &&
        h(
          "details.notes",
          { open: true },
          h("summary", `To look at, from onboarding (${number(this.notes.length)})`),
          notice("warn", prose(this.notes.join("\n"))),
        ),
    );
  }

  tabLink(name) {
    const draft = this.drafts.find((each) => each.seed === name);
    const size = draft ? draft.rows.length : name === "quarantine" ? this.about.quarantined : 0;
    const tone = this.problems.some((each) => each.seed === name) || !draft ? "bad" : draft.isDirty ? "warn" : "";
    const title = (!this.table && { tables: "Tables", marts: "Marts" }[name]) || TITLES[name];
    const properties = {
      href: link("edit", { domain: this.domain, table: this.table, tab: name }),
      "aria-current": name === this.tab ? "page" : null,
      onmousedown: (event) => event.preventDefault(),
      onclick: (event) => (event.preventDefault(), this.grid?.element.focus(), this.open(name)),
    };
    return h("a", properties, title, " ", size > 0 && h(`span.badge.${tone}`, number(size)));
  }

  problemLine({ seed, row, header, line, place, message, is_new, error }) {
    if (error?.status === 409)
      return notice("warn", message, " ", h("button.small", { onclick: () => this.saving.refused(error) }, "Resolve"));
    const draft = this.drafts.find((each) => each.seed === seed);
    const go = (text, action) => h("a", { href: "#", onclick: (event) => (event.preventDefault(), action()) }, text);
    const where =
      draft?.text != null
        ? go(`${TITLES[seed]}, line ${line}`, () => (this.open(seed), setTimeout(() => this.showLine(line))))
        : draft && row != null
          ? go(`${TITLES[seed]}, row ${row + 1}${header && `, ${header}`}`, () =>
              this.open(seed, row, draft.headers.indexOf(header)),
            )
          : place;
    return notice(is_new ? "bad" : "warn", where, where && ": ", prose(message));
  }
}
