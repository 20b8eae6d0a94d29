// The address after `#` holds the section and the filters, so Back works and a view can be shared.

const VIEWS = {
  Overview: overview, Tables: tableList, Rules: rules, Quarantine: quarantine, Validation: validation,
  Freshness: freshness, Drift: drift, Lineage: (tables) => lineage(tables), Runs: runs,
};
const element = (id) => document.getElementById(id);

async function readData() {
  const text = element("data").textContent;
  if (text.startsWith("{")) return JSON.parse(text);
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function show() {
  const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const { domain = "", search = "" } = asked;
  const view = Object.hasOwn(VIEWS, asked.view) ? asked.view : "Overview";
  const table = report.byId.get(asked.id);
  const filters = { ...(domain && { domain }), ...(search && { search }) };
  const words = search.toLowerCase().split(/\s+/);
  const tables = report.tables.filter((each) =>
    (!domain || each.domain === domain) && words.every((word) => each.words.includes(word)));
  element("domain").value = domain;
  element("search").value = search;
  element("tabs").replaceChildren(...Object.keys(VIEWS).map((name) =>
    el("a", { href: address(name, filters), "aria-current": name === view && !table && "page" }, name)));
  const content = table ? tablePage(table) : VIEWS[view](tables, { ...filters, ...(asked.health && { health: asked.health }) });
  element("main").replaceChildren(...[content].flat(2).filter(Boolean));
  // A wide lineage starts at the table in question.
  for (const graph of document.querySelectorAll(".graph")) {
    const focus = graph.querySelector(".focus")?.getBoundingClientRect();
    const view = graph.parentElement;
    view.scrollLeft = focus ? focus.right - view.getBoundingClientRect().right + 8 : 0;
  }
}

function filter(event) {
  const view = document.querySelector("[aria-current]")?.textContent ?? "Tables";
  const shown = event.target.id === "search" && ["Overview", "Runs"].includes(view) ? "Tables" : view;
  location.replace(address(shown, { domain: element("domain").value, search: element("search").value }));
}

readData().then((data) => {
  report = data;
  report.byId = new Map(report.tables.map((table) => [table.id, table]));
  for (const table of report.tables) {
    Object.assign(table, { domain: table.id.split(".")[0], readers: [], words: `${table.id} ${table.about ?? ""}`.toLowerCase() });
  }
  for (const table of report.tables) table.parents?.forEach((id) => report.byId.get(id)?.readers.push(table.id));
  document.title = `Data health: ${report.project}`;
  const zone = CLOCK.resolvedOptions().timeZone;
  element("about").textContent = `${report.project} · ${report.target} · as of ${clock(report.now)} (${zone})`;
  element("domain").append(...[...new Set(report.tables.map((table) => table.domain))].map((name) => el("option", {}, name)));
  element("domain").addEventListener("change", filter);
  element("search").addEventListener("input", filter);
  addEventListener("hashchange", () => { show(); scrollTo(0, 0); });
  show();
});
