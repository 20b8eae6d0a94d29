// Tries the report API on a published mart, and shows the address that a program would use.
import { get, link, path, query, request } from "../api.js";
import { problem } from "../health.js";
import { ago, badge, count, empty, field, h, heading, notice, panel, select, sheet, toast, value } from "../dom.js";

const SIZE = 100;
const HEADER = /^(?:"[^"]*",?)*\n/;
// A long number keeps the digits that the server wrote.
const exactly = (name, cell, context) => (typeof cell === "number" ? (context?.source ?? cell) : cell);

export async function render({ mart }) {
  const marts = await get("marts");
  if (!marts.length) {
    const advice =
      "Put `publish=parquet` in the options of a mart's `from` row, and run. Programs can then read it by time window, as JSON or CSV.";
    return h(".stack", heading("Reports"), empty("No mart is published", advice));
  }
  const name = (each) => `${each.domain}.${each.mart}`;
  const chosen = mart ? marts.find((each) => name(each) === mart.toLowerCase()) : marts[0];
  const options = [...(chosen ? [] : [["", "Choose a mart"]]), ...marts.map(name)];
  const picker = select(options, { value: chosen ? name(chosen) : "", "aria-label": "Mart" });
  picker.onchange = () => (location.hash = link("reports", { mart: picker.value }));
  if (!chosen)
    return h(
      ".stack",
      heading("Reports", picker),
      empty("No such mart", `No mart named ${mart} is published for you.`),
    );
  const place = panel();
  await place.show(() => explorer(`marts/${path(chosen.domain, chosen.mart)}`, name(chosen), chosen.description));
  return h(".stack", heading("Reports", picker), place);
}

/** All the pages as one file. The mark tells Excel that it is UTF-8. */
async function download(address, name) {
  toast("good", "The download starts when all the rows are here.");
  const parts = ["\ufeff"];
  while (address) {
    const answer = await fetch(address);
    if (!answer.ok) throw new Error((await answer.json()).message);
    const text = await answer.text();
    parts.push(new Blob([parts.length > 1 ? text.replace(HEADER, "") : text]));
    address = answer.headers.get("link")?.match(/<(.*)>/)[1];
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function explorer(address, id, description) {
  const { columns, time, rows, published_at, status, is_current, problems } = await get(address);
  const isDate = columns.find((column) => column.name === time)?.type.startsWith("date");
  const [from, to] = [0, 1].map(() => h("input", { type: isDate ? "date" : "datetime-local" }));
  const [open, hidden] = [false, true].map((is) =>
    columns.filter((each) => each.is_hidden === is).map((each) => each.name),
  );
  const [column, wanted, result] = [select(open), h("input"), panel()];
  const typed = () => ({ from: from.value, to: to.value, [`key.${column.value}`]: wanted.value });
  // The rows, their next page and the download all take `filter`. They are put away while the form says otherwise.
  let filter;
  const waiting = notice("", "The filter has changed. Choose Show to apply it.");
  const oninput = () => (waiting.hidden = !(result.hidden = query(typed()) !== query(filter)));
  const rowsAt = (more) => `/api/${address}/rows${query({ ...filter, ...more })}`;
  const show = (page) =>
    result.show(async () => {
      const [shown, csv] = [rowsAt(), rowsAt({ format: "csv", limit: 100000 })];
      const answer = await request("GET", page, null, exactly);
      const headers = columns.map(({ name, type }) => (/int|double|float|decimal/.test(type) ? "#" : "") + name);
      const cell = (row, { name, is_hidden }) =>
        is_hidden && row[name] == null ? h("span.null", "hidden") : value(row[name]);
      const lines = answer.rows.map((row) => columns.map((each) => cell(row, each)));
      return [
        lines.length ? sheet(headers, lines, "tall") : notice("", "No row matches."),
        h(
          ".row",
          h("code", `GET ${shown}`),
          h("span.grow"),
          h("button.small", { onclick: () => download(csv, `${address.split("/").at(-1)}.csv`) }, "Download CSV"),
          h("button.small", { disabled: !answer.next, onclick: () => show(answer.next) }, "Next page"),
        ),
      ];
    });
  const first = () => {
    filter = typed();
    oninput();
    result.replaceChildren();
    return show(rowsAt({ limit: SIZE }));
  };
  await first();
  const zone = columns.find((each) => each.name === time)?.type.includes("tz=") ? " (UTC)" : "";
  const span = time && [field(`${time} from${zone}`, from), field("before", to)];
  const onsubmit = (event) => (event.preventDefault(), first());
  const size = rows == null ? "Only the rows that the access rules give you" : count(rows, "row");
  return [
    h(
      ".row",
      badge(status),
      h("span.soft", description, ` ${size}`, published_at && [", published ", ago(published_at)], "."),
    ),
    is_current === false && notice("warn", "These rows may be out of date. They are the last copy that was written."),
    is_current === false && problems.filter((each) => each.state !== "warning").map((each) => problem(id, each)),
    hidden.length > 0 && notice("", `Hidden from you: ${hidden.join(", ")}.`),
    h(
      "form.row.fields",
      { onsubmit, oninput },
      span,
      field("Where", column),
      field("is", wanted),
      h("button.primary", "Show"),
    ),
    waiting,
    result,
  ];
}
