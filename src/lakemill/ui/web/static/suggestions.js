// Puts an onboarding's rows into a domain's drafts, under the names that were chosen and without doubling any.
import { key, openDraft } from "./draft.js";

const lower = (...cells) => JSON.stringify(cells.map((cell) => (cell ?? "").toLowerCase()));
const IDENTITY = {
  tables: (row) => lower(row.table, row.connection, row.object),
  columns: (row) => lower(row.table, row.column, row.connection),
  rules: (row) => lower(row.table, row.column, row.rule, row.argument, row.when),
};
const source = (row) => lower(row.connection, row.object, row.options, row.where);

/** By suggested name, the table that the unsaved rows already have for the same source. */
export async function alreadyDrafted({ domain, added }) {
  const drafted = new Map(
    (await openDraft("tables", domain, "")).rows.map(({ cells }) => [source(cells), cells.table]),
  );
  const taken = new Set(drafted.values());
  const same = added.tables.filter((row) => drafted.has(source(row)));
  return { taken, same: new Map(same.map((row) => [row.table, drafted.get(source(row))])) };
}

/** `names` maps a suggested table to its chosen name, or to null when it is left out. */
export async function addSuggestions(id, { domain, added, replaced, offer, notes }, names, same) {
  const nameOf = (table) => (names.has(table) ? names.get(table) : table);
  const renamed = (row) => {
    if (same.has(row.table) || !nameOf(row.table)) return [];
    const cells = { ...row, table: nameOf(row.table) };
    if (!["references", "lookup"].includes(row.rule)) return [cells];
    const [, prefix = "", other, rest] = row.argument.match(new RegExp(`^(${domain}\\.)?(\\w+)(\\.[^.]+)$`)) ?? [];
    if (!other) return [cells];
    const target = same.get(other) ?? nameOf(other);
    return target ? [{ ...cells, argument: prefix + target + rest }] : [];
  };
  const drafts = await Promise.all(Object.keys(added).map((seed) => openDraft(seed, domain, "")));
  for (const draft of drafts) {
    const newer = new Map((replaced[draft.seed] ?? []).map(([before, after]) => [key(before), after]));
    const kept = draft.rows.flatMap((row) => {
      const cells = newer.has(key(row.cells)) ? newer.get(key(row.cells)) : row.cells;
      return cells ? [cells === row.cells ? row : { ...row, cells }] : [];
    });
    const present = new Set(kept.map((row) => IDENTITY[draft.seed](row.cells)));
    const fresh = added[draft.seed].flatMap(renamed).filter((cells) => !present.has(IDENTITY[draft.seed](cells)));
    const offers = [...draft.offers.filter((each) => each.job !== id), { ...offer, job: id, notes }];
    draft.onchange = () => {};
    draft.change([...kept, ...fresh.map((cells) => ({ cells }))], offers);
  }
}
