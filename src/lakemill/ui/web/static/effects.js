// A preview: what saving and running would do to each table.
import { count, h, notice, number, sheet, value } from "./dom.js";

const SHOWN = 30;
const KINDS = [
  ["released", "released from quarantine", "good"],
  ["quarantined", "newly quarantined", "bad"],
  ["changed", "changed", "warn"],
  ["added", "added", "good"],
  ["removed", "removed", "bad"],
];

export function effects(list) {
  if (!list.length) return notice("", "No table would change.");
  const weight = (effect) =>
    effect.failures.length + effect.column_changes.length + KINDS.some(([kind]) => effect[kind].count);
  const [touched, same] = [list.filter(weight), list.filter((effect) => !weight(effect))];
  const names = same.slice(0, 8).map((effect) => effect.table + (effect.rows_after == null ? " (not loaded yet)" : ""));
  return [
    touched.slice(0, SHOWN).map(table),
    touched.length > SHOWN && h("p.soft", `And ${count(touched.length - SHOWN, "more table")}.`),
    same.length > 0 &&
      notice("", `No row would change in ${names.join(", ")}${same.length > 8 ? ` and ${same.length - 8} more` : ""}.`),
  ];
}

function table(effect, position) {
  const kinds = KINDS.filter(([kind]) => effect[kind].count);
  const size =
    effect.rows_after == null ? "" : `${number(effect.rows_before ?? 0)} → ${count(effect.rows_after, "row")}`;
  const counts = kinds.map(([kind, text, tone]) => h(`span.badge.${tone}`, `${number(effect[kind].count)} ${text}`));
  const sample = ([kind, text], index) => {
    const { columns, rows, count: total } = effect[kind];
    const title = `Rows ${text}${total > rows.length ? `: ${rows.length} of ${number(total)}` : ""}`;
    return (
      rows.length > 0 &&
      h(
        "details",
        { open: !position && !index },
        h("summary", title),
        sheet(
          columns,
          rows.map((row) => row.map(value)),
        ),
      )
    );
  };
  return h(
    ".card.stack.tight",
    h(".row", h("h2", effect.table), counts, h("span.grow"), h("span.soft", size)),
    effect.failures.map((failure) => notice("bad", `It would fail, and stay as it is: ${failure}`)),
    effect.column_changes.length > 0 && h("p", `Columns: ${effect.column_changes.join(", ")}`),
    kinds.map(sample),
  );
}
