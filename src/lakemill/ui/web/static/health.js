// What is wrong with a table: the cause first, since when, and a link to where it can be mended.
import { link, may } from "./api.js";
import { h, notice, prose, since } from "./dom.js";

const TABS = {
  quarantine: ["quarantine", "See the rows"],
  warned: ["rows", "See the rows"],
  load: ["tables", "Open its source"],
};

export function tableLink(id, tab, text = id) {
  const [domain, table] = id.split(".");
  return h("a", { href: link("edit", { domain, table, tab }) }, text);
}

/** `id` is the table that has the problem. With `isNamed`, the line starts with it. */
export function problem(id, { state, aspect, reason, detail, since: start, cause }, isNamed = false) {
  const [tab, text] = (aspect !== "warned" || may("editor", id.split(".")[0]) ? TABS[aspect] : null) ?? [];
  const where = cause ? tableLink(cause, null, `Open ${cause}`) : tab && tableLink(id, tab, text);
  return notice(
    state === "failed" ? "bad" : "warn",
    isNamed && [tableLink(id), ": "],
    h("b", reason),
    since(start),
    where && [" ", where],
    detail && h("div", prose(detail)),
  );
}
