// Who changed what, and when.
import { get, me, post } from "../api.js";
import { badge, count, empty, h, heading, panel, searchBox, sheet } from "../dom.js";

export async function render() {
  const place = panel();
  const show = (search) =>
    place.show(async () => {
      const entries = await get("log", { search });
      if (entries.length) return entries.map(entry);
      return empty(
        search ? "Nothing matches" : "Nothing yet",
        "Saves, runs, promotions and deployments from this app are listed here.",
      );
    });
  await show("");
  const box = searchBox("Search people, tables, rules", show);
  const refresh = () => post("proposals/refresh", {}).then(() => dispatchEvent(new Event("hashchange")));
  const check = me.review && h("button", { onclick: refresh }, "Check the proposals now");
  return h(".stack", heading("Edit log", check, box), place);
}

function entry({ at, user, action, note, branch, state, made = [], changes }) {
  const head = h(
    ".row",
    h("b", user),
    badge(state ?? action),
    h("span.grow", note),
    branch && h("code", branch),
    h("span.soft", new Date(at).toLocaleString()),
  );
  return h(".card.stack.tight", head, made.length > 0 && h("pre", made.join("\n")), changes.map(change));
}

function change({ file, removed, added, more }) {
  const headers = [...new Set([...removed, ...added].flatMap(Object.keys))];
  const line = (kind, sign) => (row) =>
    h(
      `tr.${kind}`,
      h("td", sign),
      headers.map((header) => h("td", row[header])),
    );
  return [
    h(
      "h3",
      file.replace(/^seeds\/(?:(\w+)\/\1_)?(\w+)\.csv$/, (_, domain, seed) => (domain ? `${domain}: ${seed}` : seed)),
    ),
    headers.length > 0 &&
      sheet(["", ...headers], [...removed.map(line("removed", "−")), ...added.map(line("added", "+"))]),
    more > 0 && h("p.soft", `And ${count(more, "more row")}.`),
  ];
}
