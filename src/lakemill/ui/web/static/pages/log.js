// Who changed what, and when.
import { get } from "../api.js";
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
  return h(".stack", heading("Edit log", searchBox("Search people, tables, rules", show)), place);
}

function entry({ at, user, action, note, branch, changes }) {
  const head = h(
    ".row",
    h("b", user),
    badge(action),
    h("span.grow", note),
    branch && h("code", branch),
    h("span.soft", new Date(at).toLocaleString()),
  );
  return h(".card.stack.tight", head, changes.map(change));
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
    h("h3", file),
    headers.length > 0 &&
      sheet(["", ...headers], [...removed.map(line("removed", "−")), ...added.map(line("added", "+"))]),
    more > 0 && h("p.soft", `And ${count(more, "more row")}, which the log's file has.`),
  ];
}
