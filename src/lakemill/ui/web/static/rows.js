// The tabs of a table that show its rows: quarantined or published.
import { get, may, path, query } from "./api.js";
import { count, empty, h, number, pager, panel, searchBox, sheet, value } from "./dom.js";

const SIZE = 100;
const NUMERIC = /^(integer|double|decimal)/;

/** `mend(reason)` opens the rule behind a reason. */
export function rowsTab(domain, table, kind, mend) {
  const address = `tables/${path(domain, table)}/${kind}`;
  const asked = { search: "", reason: "", offset: 0 };
  const [place, total] = [panel(), h("span.soft.grow")];
  const download = kind === "quarantine" && h("a.button", { download: "" }, "Export for Excel");
  const ask = (change) => {
    Object.assign(asked, { offset: 0 }, change);
    if (download) download.href = `/api/${address}.csv${query({ search: asked.search, reason: asked.reason })}`;
    place.show(() => get(address, { ...asked, limit: SIZE }).then(render, withheld));
  };

  function withheld(error) {
    if (error.status !== 403) throw error;
    if (download) download.hidden = true;
    return empty("Not shown", error.message);
  }

  function render(page) {
    total.textContent = count(page.total, "row");
    if (download) download.hidden = !page.total;
    if (!page.columns.length) return empty("Nothing here yet", "Rows appear after the table's first run.");
    const chip = ({ reason, count }) => {
      const onclick = () => ask({ reason: asked.reason === reason ? "" : reason });
      return h("button.small", { "aria-pressed": asked.reason === reason, onclick }, reason, h("b", number(count)));
    };
    const hidden = page.columns.filter((column) => column.is_hidden).map((column) => column.name);
    const chips = [
      page.is_filtered && notice("", "These are only the rows that the access rules give you."),
      hidden.length > 0 && notice("", `Hidden from you: ${hidden.join(", ")}.`),
      h(".row", page.reasons.map(chip)),
    ];
    if (page.total) return [chips, grid(page), pager(asked.offset, SIZE, page.total, (offset) => ask({ offset }))];
    if (asked.search || asked.reason) return [chips, empty("No row matches", "Try fewer letters, or another reason.")];
    return download
      ? empty("Nothing is quarantined", "Every row passes this table's rules.")
      : empty("No rows", "The table is empty.");
  }

  function grid({ columns, rows }) {
    const errors = columns.findIndex(({ name }) => name === (download ? "_errors" : "_warnings"));
    const headers = columns.map(({ name, type }) => (NUMERIC.test(type) ? "#" : "") + name);
    const title = may("editor", domain) ? "Edit this rule" : "Show this rule";
    const why = (reason) =>
      h(
        download ? "a.badge.bad" : "a.badge.warn",
        { href: "#", title, onclick: (event) => (event.preventDefault(), mend(reason)) },
        reason,
      );
    const line = (row) => {
      const reasons = row[errors] ?? [];
      const isFaulty = (index) => reasons.some((reason) => reason.startsWith(`${columns[index].name}:`));
      const shown = (cell, index) =>
        cell == null && columns[index].is_hidden ? h("span.null", "hidden") : value(cell);
      const cells = row.map((cell, index) => h(isFaulty(index) ? "td.fault" : "td", shown(cell, index)));
      return errors < 0 ? cells : [h("td.why", reasons.map(why)), ...cells.toSpliced(errors, 1)];
    };
    return sheet(
      errors < 0 ? headers : [download ? "Why (click to open the rule)" : "Warnings", ...headers.toSpliced(errors, 1)],
      rows.map(line),
      "tall",
    );
  }

  ask({});
  return h(
    ".stack",
    h(
      ".row",
      searchBox("Search these rows", (search) => ask({ search })),
      total,
      download,
    ),
    place,
  );
}
