// From a source or a workbook to suggested rows, which open in the editor unsaved.
import { get, link, may, me, post } from "../api.js";
import { count, empty, field, fill, h, heading, notice, number, prose, select, sheet } from "../dom.js";
import { watch } from "../job.js";
import { addSuggestions, alreadyDrafted } from "../suggestions.js";

const NAME = { required: true, pattern: "[a-z][a-z0-9]*(_[a-z0-9]+)*", title: "Small letters, digits and underscores" };
const MOST_BYTES = 40 * 2 ** 20;
const items = (input) =>
  input.value
    .split("|")
    .map((each) => each.trim())
    .filter(Boolean);

export async function render({ job }) {
  const catalogue = await get("catalogue");
  const connections = Object.entries(catalogue.connections);
  const add = may("admin") && h("a.button", { href: link("edit", { tab: "connections" }) }, "Add a connection");
  if (!connections.length) {
    return h(
      ".stack",
      heading("Onboard"),
      empty("No connections yet", "A connection says where a database or a folder is. An admin adds it once.", add),
    );
  }
  const connection = select(connections.map(([name, kind]) => [name, `${name} (${kind})`]));
  const about = h("small");
  connection.onchange = () => fill(about, prose(catalogue.kinds[catalogue.connections[connection.value]]?.about ?? ""));
  connection.onchange();
  const domain = h("input", NAME);
  domain.setAttribute("list", "domains");
  const [tables, keys, options, place] = [h("input"), h("input"), h("input"), h(".stack")];
  const workbook = h("input", { type: "file", accept: ".xlsx,.xlsm,.xls,.ods" });
  const sampling = h(
    ".stack",
    field(
      "Tables or files",
      tables,
      "Names or patterns, as in `orders|customers` or `exports/*.csv`. Blank takes all.",
    ),
    field("Keys", keys, "As in `site|id`. Blank lets lakemill find them, except in replication files."),
    field("Options", options, "As in `sheet=March; header_row=3`, or `explode=items` for an array's items."),
  );
  const submit = h("button.primary", "Look at the source");
  workbook.onchange = () => {
    sampling.hidden = workbook.files.length > 0;
    submit.textContent = sampling.hidden ? "Read the workbook" : "Look at the source";
  };
  const follow = async (started) => {
    history.replaceState(null, "", link("onboard", { job: started.id }));
    const { result } = await watch(started, place);
    if (result) fill(place, await suggestions(started.id, result));
    place.scrollIntoView({ block: "nearest" });
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const [order, [file]] = [{ connection: connection.value, domain: domain.value }, workbook.files];
    const started = file
      ? post("onboard/workbook", { ...order, name: file.name, content: await encoded(file) })
      : post("onboard", { ...order, options: options.value, tables: items(tables), keys: items(keys) });
    follow(await started);
  };
  const form = h(
    "form.card.stack.narrow",
    { onsubmit },
    h("p.soft", "lakemill samples the source, and suggests keys, types and rules. Nothing is saved until you say so."),
    h("label", "Connection", connection, about),
    field("Domain", domain, "An existing one, or a new name such as `sales`."),
    h(
      "datalist",
      { id: "domains" },
      me.domains.filter((name) => may("editor", name)).map((value) => h("option", { value })),
    ),
    sampling,
    field(
      "Or a workbook",
      workbook,
      "A data model in Excel, with sheets for tables, columns and rules. No source is read.",
    ),
    h(".row", submit),
  );
  if (job) get(`jobs/${encodeURIComponent(job)}`).then(follow, () => {});
  return h(".stack", heading("Onboard", add), form, place);
}

function encoded(file) {
  if (file.size > MOST_BYTES) throw new Error(`A workbook may have up to ${MOST_BYTES / 2 ** 20} MiB.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(new Error("The file could not be read. Choose it again."));
    reader.readAsDataURL(file);
  });
}

async function suggestions(id, result) {
  const { domain, added, replaced, notes, failures } = result;
  const { same, taken } = await alreadyDrafted(result);
  const [columns, rules] = [added.columns, added.rules].map((rows) => Map.groupBy(rows, (row) => row.table));
  const size = (groups, table) => number(groups.get(table)?.length ?? 0);
  const choices = new Map();
  const line = ([table, feeds]) => {
    const name = h("input.small", { ...NAME, value: table, "aria-label": `Name of ${table}` });
    const tick = h("input", { type: "checkbox", checked: true, "aria-label": `Take ${table}` });
    tick.onchange = () => (name.disabled = !tick.checked);
    name.oninput = () => choices.forEach((each) => each.setCustomValidity(""));
    if (!same.has(table)) choices.set(table, name);
    const own = same.has(table) ? ["", h("span.soft", `Already there as ${same.get(table)}`)] : [tick, name];
    const [{ load, keys }] = feeds;
    return [...own, feeds.map((row) => row.object).join(", "), load, keys, size(columns, table), size(rules, table)];
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const names = new Map([...choices].map(([table, name]) => [table, name.disabled ? null : name.value]));
    const used = new Set(taken);
    for (const [table, name] of names) {
      // A workbook may give one table a second source.
      if (name && used.has(name) && !(result.offer.origin === "workbook" && name === table)) {
        choices.get(table).setCustomValidity("Another table has this name.");
        return choices.get(table).reportValidity();
      }
      used.add(name);
    }
    await addSuggestions(id, result, names, same);
    location.hash = link("edit", { domain });
  };
  const changed = Object.values(replaced).flat().length;
  const counts = Object.entries(added).map(([seed, rows]) => count(rows.length, seed.slice(0, -1)));
  const title = `Suggested: ${counts.join(", ")}${changed ? `, and changes to ${count(changed, "row")}` : ""}`;
  const headers = ["Take", "Table", "Object", "Load", "Keys", "#Columns", "#Rules"];
  return h(
    "form.stack",
    { onsubmit },
    failures.length > 0 && notice("bad", failures.join("\n")),
    changed || Object.values(added).some((rows) => rows.length)
      ? h(".row", h("h2.grow", title), h("button.primary", "Review in the editor"))
      : notice("", "Nothing new was found."),
    added.tables.length > 0 &&
      sheet(headers, [...Map.groupBy(added.tables, (row) => row.table)].map(line), "tall.cards"),
    notes.length > 0 && notice("warn", prose(notes.join("\n"))),
  );
}
