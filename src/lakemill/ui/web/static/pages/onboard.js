// From a source to suggested rows, which open in the editor unsaved.
import { get, link, may, me, post } from "../api.js";
import { count, empty, field, fill, h, heading, notice, number, select, sheet } from "../dom.js";
import { openDraft } from "../draft.js";
import { watch } from "../job.js";

const items = (input) =>
  input.value
    .split("|")
    .map((each) => each.trim())
    .filter(Boolean);

export async function render() {
  const connections = Object.entries((await get("catalogue")).connections);
  const add = may("admin") && h("a.button", { href: link("edit", { tab: "connections" }) }, "Add a connection");
  if (!connections.length) {
    return h(
      ".stack",
      heading("Onboard"),
      empty("No connections yet", "A connection says where a database or a folder is. An admin adds it once.", add),
    );
  }
  const connection = select(connections.map(([name, kind]) => [name, `${name} (${kind})`]));
  const domain = h("input", {
    required: true,
    pattern: "[a-z][a-z0-9]*(_[a-z0-9]+)*",
    title: "Small letters, digits and underscores",
  });
  domain.setAttribute("list", "domains");
  const [tables, keys, options, place] = [h("input"), h("input"), h("input"), h(".stack")];
  const onsubmit = async (event) => {
    event.preventDefault();
    const order = { connection: connection.value, domain: domain.value, options: options.value };
    Object.assign(order, { tables: items(tables), keys: items(keys) });
    const ended = await watch(await post("onboard", order), place);
    if (ended?.result) fill(place, suggestions(ended.result));
    place.scrollIntoView({ block: "nearest" });
  };
  const form = h(
    "form.card.stack.narrow",
    { onsubmit },
    h("p.soft", "lakemill samples the source, and suggests keys, types and rules. Nothing is saved until you say so."),
    field("Connection", connection),
    field("Domain", domain, "An existing one, or a new name such as `sales`."),
    h(
      "datalist",
      { id: "domains" },
      me.domains.map((value) => h("option", { value })),
    ),
    field(
      "Tables or files",
      tables,
      "Names or patterns, as in `orders|customers` or `exports/*.csv`. Blank takes all.",
    ),
    field("Keys", keys, "As in `site|id`. Blank lets lakemill find them, except in replication files."),
    field("Options", options, "As in `sheet=March; header_row=3`, or `explode=items` for an array's items."),
    h(".row", h("button.primary", "Look at the source")),
  );
  return h(".stack", heading("Onboard", add), form, place);
}

function suggestions({ domain, added, offer, notes, failures }) {
  const [columns, rules] = [added.columns, added.rules].map((rows) => Map.groupBy(rows, (row) => row.table));
  const size = (groups, table) => number(groups.get(table)?.length ?? 0);
  const line = ({ table, object, load, keys }) => [table, object, load, keys, size(columns, table), size(rules, table)];
  const open = async () => {
    for (const [seed, rows] of Object.entries(added)) {
      const draft = await openDraft(seed, domain, "");
      draft.onchange = () => {};
      draft.change([...draft.rows, ...rows.map((cells) => ({ cells }))], [...draft.offers, offer]);
    }
    location.hash = link("edit", { domain });
  };
  const title = Object.entries(added)
    .map(([seed, rows]) => count(rows.length, seed.slice(0, -1)))
    .join(", ");
  const isNew = Object.values(added).some((rows) => rows.length);
  return [
    failures.length > 0 && notice("bad", failures.slice(0, 20).join("\n")),
    isNew
      ? h(".row", h("h2.grow", `Suggested: ${title}`), h("button.primary", { onclick: open }, "Review in the editor"))
      : notice("", "Nothing new was found."),
    added.tables.length > 0 &&
      sheet(["Table", "Object", "Load", "Keys", "#Columns", "#Rules"], added.tables.slice(0, 200).map(line), "tall"),
    notes.length > 0 && notice("warn", notes.slice(0, 20).join("\n")),
  ];
}
