// The sections. Each takes the tables that the filters leave, or just one on a table's own page.

const TABLE_COLUMN = ["Table", (row) => (row.table ?? row).id, (_, row) => tableLink(row.table ?? row)];
const rank = (table) => report.health.indexOf(table.health);
const quarantined = (table) => table.quarantined ?? 0;
const worstFirst = (tables) => [...tables].sort((a, b) => rank(a) - rank(b) || quarantined(b) - quarantined(a));
const having = (tables, health) => tables.filter((table) => table.health === health);
const named = (tables, columns) => (tables.length === 1 ? columns : [TABLE_COLUMN, ...columns]);
const HEALTH_COLUMN = ["Health", (table) => -rank(table), (_, table) => badge(table.health)];
const ACTIONS = { quarantine: "set aside", warn: "kept, with a warning", drop: "dropped", fail: "stops the build" };

function verdict(tables) {
  const [failed, held, stale, warned, healthy] = report.health.map((health) => having(tables, health).length);
  const [last] = report.runs;
  const are = (count, word) => count && `${number(count)} ${count === 1 ? "is" : "are"} ${word}`;
  const troubles = [failed && `${number(failed)} failed`, are(held, "held"), are(stale, "stale")].filter(Boolean);
  const [tone, text] =
    !report.tables.length ? ["", "There are no tables yet."]
    : !tables.length ? ["", "No table matches."]
    : failed || held || stale ? [failed ? "failed" : "stale", `Of ${plural(tables.length, "table")}, ${new Intl.ListFormat("en-GB").format(troubles)}.`]
    : last?.[2] === "failed" && tables.length === report.tables.length ? ["failed", "The last run failed. Its output says why."]
    : warned ? ["warning", `No table failed. ${plural(warned, "table")} ${warned === 1 ? "has" : "have"} rows or checks to look at.`]
    : healthy ? ["healthy", "Every table that was built is healthy."]
    : ["", "Nothing is built yet."];
  const note = last && `The last run ${last[2]}. It started on ${clock(last[0])}, ${span(report.now - last[0])} before this report.`;
  return el("section", { class: `verdict ${tone}` }, el("h2", {}, text), note && el("p", { class: "soft" }, note));
}

function domains(tables) {
  const groups = new Map();
  for (const table of tables) (groups.get(table.domain) ?? groups.set(table.domain, []).get(table.domain)).push(table);
  const rows = [...groups].map(([name, own]) => ({
    name, own, counts: report.health.map((health) => having(own, health).length), quarantined: sum(own.map(quarantined)),
  }));
  rows.sort((a, b) => b.counts[0] - a.counts[0] || b.counts[1] - a.counts[1] || b.counts[2] - a.counts[2] || b.quarantined - a.quarantined);
  function stack(_, row) {
    const said = row.counts.map((count, at) => count && `${count} ${report.health[at]}`);
    const parts = said.map((title, at) => {
      const part = title ? el("span", { class: report.health[at], title }) : null;
      if (part) part.style.flexGrow = row.counts[at];
      return part;
    });
    return el("div", { class: "stack", role: "img", "aria-label": said.filter(Boolean).join(", ") }, parts);
  }
  return card("Health by domain", "", grid(rows, [
    ["Domain", (row) => row.name, (domain) => el("a", { href: address("Overview", { domain }) }, domain)],
    ["Health", (row) => -row.counts.findIndex(Boolean), (worst) => badge(report.health[-worst])],
    ["Share of tables", (row) => row.counts[4] / row.own.length, stack],
    ["Tables", (row) => row.own.length],
    ["Failed", (row) => row.counts[0]],
    ["Held", (row) => row.counts[1]],
    ["Stale", (row) => row.counts[2]],
    ["Rows in quarantine", (row) => row.quarantined],
    ["Last built", (row) => Math.max(...row.own.map((table) => table.built ?? 0)), moment],
  ], "No domains.", 10));
}

function problems(table) {
  return (table.problems ?? []).map(([, sentence, since, cause]) =>
    el("p", {}, sentence, since ? [" ", soft(`Since ${clock(since)}.`)] : null,
      report.byId.has(cause) ? [" See ", tableLink(report.byId.get(cause)), "."] : null));
}

function attention(tables) {
  const what = (table) => table.problems.map(([, sentence]) => sentence).join(" ");
  return card("Needs attention", "", grid(worstFirst(tables.filter((table) => table.problems)),
    [TABLE_COLUMN, HEALTH_COLUMN, ["What is wrong", what, (_, table) => problems(table)]], "Nothing.", 10));
}

function overview(tables, filters) {
  const count = (label, health) => [label, having(tables, health).length, health, address("Tables", { ...filters, health })];
  return [
    verdict(tables),
    tiles([
      ["Tables", tables.length, "", address("Tables", filters)],
      count("Healthy", "healthy"), count("With warnings", "warning"), count("Stale", "stale"),
      count("Held", "held"), count("Failed", "failed"),
      ["Rows in quarantine", sum(tables.map(quarantined)), "warning", address("Quarantine", filters)],
    ]),
    domains(tables),
    attention(tables),
  ];
}

function tableList(tables, { health }) {
  return card(health ? `Tables: ${health}` : "Tables", "", grid(worstFirst(health ? having(tables, health) : tables), [
    TABLE_COLUMN, HEALTH_COLUMN,
    ["Layer", (table) => table.layer],
    ["Rows in quarantine", quarantined],
    ["Rows read over time", (table) => sum(spread(table.volume)), (_, table) => table.volume && bars(spread(table.volume))],
    ["Last built", (table) => table.built ?? 0, moment],
  ], "No tables."));
}

function rules(tables) {
  const [volume, broken] = [spread(), spread()];
  const rows = tables.flatMap((table) => {
    spread(table.volume, volume);
    const read = sum(spread(table.volume));
    return Object.entries(table.rules ?? {}).map(([rule, [action, ...pairs]]) => {
      spread(pairs, broken);
      return { table, rule, action, pairs, read, total: sum(pairs.filter((_, at) => at % 2)) };
    });
  });
  rows.sort((a, b) => b.total - a.total);
  const note = report.periods.count && `Each bar covers ${span(report.periods.width)}, and shows violations as a share `
    + "of the rows read then. A table that is rebuilt counts all its rows again.";
  return card("Trends by rule", note || "", sum(broken) > 0 && broken.length > 1 && tables.length > 1 && chart(broken, volume, "warning"),
    grid(rows, named(tables, [
      ["Rule", (row) => row.rule],
      ["A row that breaks it", (row) => ACTIONS[row.action] ?? row.action],
      ["Violations", (row) => row.total],
      ["Share", (row) => row.total / (row.read || 1), (_, row) => percent(row.total, row.read)],
      ["Trend", (row) => row.pairs.at(-2) ?? -1, (_, row) => bars(spread(row.pairs), spread(row.table.volume), "warning")],
    ]), "No rule has checked a row yet."));
}

function samples({ table, reason, found }, isOpen) {
  const cell = (value, at) =>
    el("td", { class: reason.startsWith(`${table.columns[at]}:`) ? "blamed" : "" }, value ?? soft("(empty)"));
  const heads = () => table.columns.map((name) => el("th", {}, name === "_origin" ? "came from" : name));
  const content = found.length
    ? el("div", { class: "scroll samples" },
      el("table", {}, el("tr", {}, heads()), found.map((row) => el("tr", {}, row.map(cell)))))
    : el("p", { class: "soft" }, table.unsampled ?? "Only the commonest reasons have samples.");
  return el("details", { open: isOpen }, el("summary", {}, reason), content);
}

function quarantine(tables) {
  const rows = tables.flatMap((table) =>
    Object.entries(table.reasons ?? {}).map(([reason, [count, ...found]]) => ({ table, reason, count, found })));
  rows.sort((a, b) => b.count - a.count);
  const note = "These rows are kept out of their tables until they are mended at the source or the rule changes. "
    + "One row can have several reasons. Open a reason for its newest rows.";
  const list = grid(rows, named(tables, [
    ["Rows", (row) => row.count],
    ["Reason", (row) => row.reason, (_, row) => samples(row, tables.length === 1 || row === rows[0])],
  ]), "No row is in quarantine.");
  list.classList.add("reasons");
  const warned = tables.flatMap((table) => Object.entries(table.warnings ?? {}).map(([rule, count]) => ({ table, rule, count })));
  return [
    card("Quarantine", rows.length ? note : "", list),
    warned.length > 0 && card("Published with a warning", "These rows break a rule whose action is warn. They are in their tables.",
      grid(warned.sort((a, b) => b.count - a.count), named(tables, [["Rows", (row) => row.count], ["Rule", (row) => row.rule]]))),
  ];
}

function drift(tables) {
  const rows = tables.flatMap((table) =>
    (table.drift ?? []).map(([at, source, column, change, before, after]) => ({ table, at, source, column, change, before, after })));
  rows.sort((a, b) => b.at - a.at);
  return card("Drift", "Columns that sources added, dropped or retyped: the latest 20 changes of each table.", grid(rows, named(tables, [
    ["Column", (row) => row.column],
    ["Change", (row) => row.change],
    ["Type", (row) => [row.before, row.after].filter(Boolean).join(" → ")],
    ["Source", (row) => row.source],
    ["Seen", (row) => row.at, moment],
  ]), "No source has changed its columns."));
}

function freshness(tables) {
  const isStale = (table) => (table.problems ?? []).some(([health]) => health === "stale");
  const state = (table) => (isStale(table) ? "stale" : table.allowed ? "fresh" : "no limit");
  const news = (table) => table.changed ?? table.built ?? 0;
  const rows = [...tables].sort((a, b) => isStale(b) - isStale(a) || news(a) - news(b));
  return card("Freshness", "A table is stale when it breaks its freshness rule, or when something that it needs has not run.",
    grid(rows, named(tables, [
      ["State", state, badge],
      ["Limit", (table) => table.allowed ?? ""],
      ["Unchanged for", (table) => -news(table), (since) => (since ? span(report.now + since) : soft("–"))],
      ["Source last changed", (table) => table.changed ?? 0, moment],
      ["Source last read", (table) => table.read ?? 0, moment],
      ["Last built", (table) => table.built ?? 0, moment],
    ]), "No tables."));
}

function validation(tables) {
  const order = ["failed", "error", "warning", "passed"];
  const rows = tables.flatMap((table) =>
    (table.checks ?? []).map(([rule, outcome, observed, message]) => ({ table, rule, outcome, observed, message })));
  rows.sort((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome));
  const counted = order.map((word) => [word, rows.filter((row) => row.outcome === word).length]).filter(([, count]) => count);
  const note = counted.map(([word, count]) => `${word}: ${number(count)}`).join(" · ");
  return card("Validation", note && `The latest checks of each table as a whole. ${note}`, grid(rows, named(tables, [
    ["Check", (row) => row.rule],
    ["Result", (row) => row.outcome, badge],
    ["Found", (row) => row.message || row.observed],
    ["Checked", (row) => row.table.validated, moment],
  ]), "Nothing has been validated yet."));
}

function runs() {
  return card("Runs", "The latest runs that touched this report's domains, whatever the filters.", grid(report.runs, [
    ["Started", (run) => run[0], moment],
    ["Result", (run) => run[2], badge],
    ["Took", (run) => run[1], span],
    ["Rows read", (run) => run[3]],
    ["Tables built", (run) => run[4]],
    ["Tables failed or held", (run) => run[5]],
    ["Run", (run) => run[6], soft],
  ], "There has been no run yet."));
}

function tablePage(table) {
  const labels = ["Read", "Applied", "Quarantined", "Dropped", "Duplicates", "Superseded"];
  return [
    el("section", { class: `verdict ${table.health}` },
      el("h2", {}, table.id, " ", badge(table.health)),
      el("p", { class: "soft" }, table.about ?? ""),
      problems(table)),
    lineage([table], table.id),
    quarantine([table]),
    table.counts && card("Last build", "Only the rows that this one build read. Earlier builds may have quarantined others.",
      tiles(labels.map((label, at) => [label, table.counts[at]]))),
    ...[rules, validation, freshness, drift].map((section) => section([table])),
  ];
}
