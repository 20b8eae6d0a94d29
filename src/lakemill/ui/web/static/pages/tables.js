// Every table, with its health.
import { get, link, may, me } from "../api.js";
import {
  ago,
  badge,
  empty,
  fill,
  h,
  heading,
  notice,
  number,
  pager,
  panel,
  searchBox,
  select,
  sheet,
  since,
} from "../dom.js";
import { unsaved } from "../draft.js";
import { tableLink } from "../health.js";
import { run } from "../job.js";

const SIZE = 50;

export async function render({ search = "", domain = "", show = "all" }) {
  const asked = { search, domain, show, offset: 0 };
  const [tiles, place] = [h(".tiles"), panel()];
  const wholeDomain = h("a.button", "Open its seeds");
  const ask = (change) => {
    Object.assign(asked, { offset: 0 }, change);
    history.replaceState(null, "", link("tables", { ...asked, offset: "" }));
    Object.assign(wholeDomain, { hidden: !asked.domain, href: link("edit", { domain: asked.domain }) });
    return place.show(async () => list(await get("tables", { ...asked, limit: SIZE })));
  };

  function list({ tables, total, counts, broken, notice: lag }) {
    const tile = (show, tone, value, text) => {
      const properties = { href: link("tables", { ...asked, offset: "", show }), "aria-current": asked.show === show };
      return h(`a.card.tile.${value ? tone : ""}`, properties, h("b", number(value)), text);
    };
    fill(
      tiles,
      tile("all", "", counts.tables, "tables and marts"),
      tile("troubled", "bad", counts.troubled, "need attention"),
      tile("quarantined", "warn", counts.quarantined, "rows in quarantine"),
      tile("warned", "warn", counts.warned, "rows with a warning"),
    );
    if (!counts.tables) {
      const start = may("editor", "*") && h("a.button.primary", { href: link("onboard") }, "Onboard a table");
      return empty(
        "No tables yet",
        "Point lakemill at a database or a folder, and it drafts the columns and rules.",
        start,
      );
    }
    if (!total) return empty("No table matches", "Try fewer words, or another domain.");
    const headers = ["Table", "Kind", "Health", "#Rows", "#Quarantined", "Last built", "From", "About"];
    return [
      lag && notice("warn", lag),
      broken.length > 0 &&
        notice(
          "bad",
          "These domains have a mistake in their seeds, and cannot run:",
          broken.map((domain) => [" ", h("a", { href: link("edit", { domain }) }, domain)]),
        ),
      sheet(headers, tables.map(line), "cards"),
      pager(asked.offset, SIZE, total, (offset) => ask({ offset })),
    ];
  }

  await ask({});
  const domains = select([["", "All domains"], ...me.domains], { "aria-label": "Domain", value: domain });
  domains.onchange = () => ask({ domain: domains.value });
  const start = () => run(asked.domain ? [asked.domain] : [], () => place.isConnected && ask({}));
  const drafts = unsaved().map(({ domain, table, seed }) => [
    " ",
    h("a", { href: link("edit", { domain, table, tab: seed }) }, `${table || domain} ${seed}`),
  ]);
  return h(
    ".stack",
    heading(
      "Tables",
      h("a.button", { href: link("edit") }, may("admin") ? "Connections and blueprints" : "Blueprints"),
      may("editor", "*") && h("button.primary", { onclick: start }, "Run"),
    ),
    drafts.length > 0 && notice("warn", "Not saved yet:", drafts),
    tiles,
    h(
      ".row",
      searchBox("Search tables", (search) => ask({ search }), search),
      domains,
      wholeDomain,
    ),
    place,
  );
}

function line({ domain, name, kind, status, rows, quarantined, built_at, source, description, message, problems }) {
  const [first] = problems;
  const address = (tab) => link("edit", { domain, table: name, tab });
  return [
    h("a", { href: address() }, h("span.soft", `${domain} / `), h("b", name)),
    kind,
    badge(status),
    number(rows),
    quarantined > 0 && h("a.badge.warn", { href: address("quarantine") }, number(quarantined)),
    ago(built_at),
    h("span.soft", kind === "model" ? "hand-written" : source),
    first
      ? h(
          first.state === "failed" ? "td.rest.wrap.fault" : "td.rest.wrap",
          { title: message },
          first.reason,
          since(first.since),
          first.cause && [" ", tableLink(first.cause, null, "Open it")],
        )
      : h("td.rest.soft", description),
  ];
}
