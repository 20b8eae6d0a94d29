// What the editor offers for a cell, and says about it.
import { h, prose } from "./dom.js";

const HEADERS = {
  table: "The table's name. In rules, `*` stands for any text, so one row can serve many tables.",
  column: "The published name. In rules it may be a pattern such as `*_email`, or `tag:pii`.",
  rule: "A rule or a blueprint. Type a word such as `email` or `spaces` to search them.",
  argument: "What the rule works with. A list is `a|b|c`.",
  value: "What the rule puts in.",
  action: "What happens to a row that fails a check. Blank means quarantine.",
  limit: "Fail the table when more rows than this break the rule: `2%` or `100`.",
  when: "Apply the rule only where this holds, as in `country = 'DE'`.",
  active: "Blank or `true`; `false` to switch the row off; or targets such as `dev|prod`.",
  description: "For people. It changes no data.",
  connection: "The connection that the rows come from.",
  object: "The source's table, file pattern, list or topic.",
  load: "How it is read. Blank takes the connection's usual way.",
  keys: "The source's columns that identify a row, as `a|b`.",
  cursor: "A source column that rises with each change, so that only newer rows are read.",
  order_by: "The source's columns that say which change of a key is the latest.",
  history: "Whether earlier versions of a row are kept.",
  where: "Read only these rows, by the source's names: `year >= 2024`.",
  options: "`name=value; name=value`",
  source_column: "The source's name for it, or a path into JSON. Blank when it is the same.",
  type: "A value that does not convert is quarantined.",
  format: "How the source writes it: `d/M/yyyy`, or a number's look such as `1.234,5`.",
  tags: "Labels such as `pii`, which rules can name as `tag:pii`.",
  mart: "The mart's name, on each of its rows.",
  kind: "What this row is.",
  name: "A table's short name, or the name of a column or measure.",
  expression: "For from and join, a table. For the rest, SQL such as `sum(s.weight_kg)`.",
  on: "How a join matches: `c.id = s.customer_id`.",
  as_of: "The fact's time. The join takes the row that was valid then.",
  valid_from: "The joined table's start column, when it has no scd2 history.",
  valid_to: "The joined table's end column.",
  blueprint: "A name for a list of rules. Use it wherever a rule goes.",
  location: "A folder, address or URL. Never a password: whoever runs the server keeps those.",
  asset: "The title of a Genie space or dashboard.",
  owner: "The person or group who may promote it.",
  environments: "Targets, the author's first: `dev|test|prod`.",
  permissions: "`analysts=run|ana@example.com=edit`",
};
const FIXED = {
  action: {
    quarantine: "Hold the row back, with the reason",
    warn: "Keep it, and note it",
    drop: "Leave it out, and count it",
    fail: "Stop the table",
  },
  active: { true: "", false: "" },
  history: { scd1: "Only the current row", scd2: "Every version, with when it was valid" },
  load: { full: "What is read is the whole truth", incremental: "Only what is new", cdc: "The source's change feed" },
};
const MART_KINDS = {
  from: "The main table",
  join: "A table to look up",
  filter: "Keep only these rows",
  column: "A column, or a group",
  measure: "A total",
};
const STAGES = {
  text: "Cleanses text",
  typed: "Adjusts values",
  check: "Checks each row",
  mask: "Hides values",
  table: "Checks the whole table",
};
const KEYS = [
  ["Type, Enter or F2", "edit a cell"],
  ["Ctrl+C, Ctrl+V", "copy and paste, with Excel too"],
  ["Ctrl+D", "fill down"],
  ["Ctrl+Z, Ctrl+Y", "undo and redo"],
];
const own = (object, name = "") => (Object.hasOwn(object, name.toLowerCase()) ? object[name.toLowerCase()] : undefined);

/** `names` gives the known tables, and the columns of one, as [name, help] pairs. */
export function choices(catalogue, names, seed, row, header) {
  const plain = (list) => list.map((name) => [name, ""]);
  if (header === "rule") {
    const rules = Object.entries(catalogue.rules).map(([name, rule]) => [name, rule.meaning]);
    return [
      ...rules,
      ...Object.entries(catalogue.blueprints).map(([name, steps]) => [name, `Blueprint: ${steps.join(", ")}`]),
    ];
  }
  if (header === "argument" || header === "value") return plain(own(catalogue.rules, row.rule)?.[header].choices ?? []);
  if (header === "table") return seed === "tables" ? [] : names.tables();
  if (header === "expression") return ["from", "join"].includes(row.kind) ? names.tables() : [];
  if (header === "column") return names.columns(row.table);
  if (header === "connection") return seed === "connections" ? [] : Object.entries(catalogue.connections);
  if (header === "type") return plain(catalogue.types);
  if (header !== "kind") return Object.entries(own(FIXED, header) ?? {});
  return seed === "marts"
    ? Object.entries(MART_KINDS)
    : seed === "assets"
      ? plain(["genie", "dashboard"])
      : Object.entries(catalogue.kinds).map(([name, kind]) => [name, kind.about]);
}

export function explain(catalogue, seed, row, header) {
  const list = (pairs) =>
    h(
      "dl",
      pairs.map(([term, text]) => [h("dt", term), h("dd", prose(text))]),
    );
  const rule = own(catalogue.rules, row.rule);
  const steps = own(catalogue.blueprints, row.rule);
  const kind = own(catalogue.kinds, seed === "connections" ? row.kind : own(catalogue.connections, row.connection));
  const options = header === "options" && (catalogue.options[seed] ?? kind?.[seed]);
  const example = ["argument", "value"]
    .filter((part) => rule?.[part].kind)
    .map((part) => {
      const { kind, choices, optional } = rule[part];
      const sample = rule.example[part] ? `, such as \`${rule.example[part]}\`` : "";
      return [part + (optional ? " (optional)" : ""), choices.length ? choices.join(", ") : kind + sample];
    });
  return [
    rule &&
      h(
        ".stack.tight",
        h(".row", h("h2", row.rule), h("span.badge", STAGES[rule.stage])),
        h("p", prose(rule.meaning)),
        list(example),
      ),
    kind &&
      h(
        ".stack.tight",
        h(".row", h("h2", seed === "connections" ? row.kind : row.connection), h("span.badge", "Connection")),
        h("p", prose(kind.about)),
        seed === "connections" && list([["location", kind.location]]),
      ),
    steps &&
      h(
        ".stack.tight",
        h(".row", h("h2", row.rule), h("span.badge", "Blueprint")),
        steps.map((step) => h("code", step)),
      ),
    h(
      ".stack.tight",
      h("h2", header),
      h("p.soft", prose(own(HEADERS, header) ?? "A column of your own, which lakemill leaves alone.")),
    ),
    options ? list(Object.entries(options)) : h("div", h("h3", "Keys"), list(KEYS)),
  ];
}
