// Tries the report API on a published mart, and shows the address that a program would use.
import { get, link, path, query, request } from "../api.js";
import { ago, count, empty, field, h, heading, notice, panel, select, sheet, toast, value } from "../dom.js";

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
  const chosen = marts.find((each) => name(each) === mart) ?? marts[0];
  const picker = select(marts.map(name), { value: name(chosen), "aria-label": "Mart" });
  picker.onchange = () => (location.hash = link("reports", { mart: picker.value }));
  const place = panel();
  await place.show(() => explorer(`marts/${path(chosen.domain, chosen.mart)}`, chosen.description));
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

async function explorer(address, description) {
  const { columns, time, rows, published_at } = await get(address);
  const isDate = columns.find((column) => column.name === time)?.type.startsWith("date");
  const [from, to] = [0, 1].map(() => h("input", { type: isDate ? "date" : "datetime-local" }));
  const [column, wanted, result] = [select(columns.map((each) => each.name)), h("input"), panel()];
  const parameters = () => ({ from: from.value, to: to.value, [`key.${column.value}`]: wanted.value });
  const show = (page) =>
    result.show(async () => {
      const answer = await request("GET", page, null, exactly);
      const csv = `/api/${address}/rows${query({ ...parameters(), format: "csv", limit: 100000 })}`;
      const headers = columns.map(({ name, type }) => (/int|double|float|decimal/.test(type) ? "#" : "") + name);
      const lines = answer.rows.map((row) => columns.map(({ name }) => value(row[name])));
      return [
        lines.length ? sheet(headers, lines, "tall") : notice("", "No row matches."),
        h(
          ".row",
          h("code", `GET /api/${address}/rows${query(parameters())}`),
          h("span.grow"),
          h("button.small", { onclick: () => download(csv, `${address.split("/").at(-1)}.csv`) }, "Download CSV"),
          h("button.small", { disabled: !answer.next, onclick: () => show(answer.next) }, "Next page"),
        ),
      ];
    });
  const first = () => show(`/api/${address}/rows${query({ ...parameters(), limit: SIZE })}`);
  await first();
  const zone = columns.find((each) => each.name === time)?.type.includes("tz=") ? " (UTC)" : "";
  const span = time && [field(`${time} from${zone}`, from), field("before", to)];
  const onsubmit = (event) => (event.preventDefault(), first());
  return [
    h("p.soft", description, ` ${count(rows, "row")}`, published_at && [", published ", ago(published_at)], "."),
    h("form.row.fields", { onsubmit }, span, field("Where", column), field("is", wanted), h("button.primary", "Show")),
    result,
  ];
}
