// The plant sites as they are now.
import { get } from "../api.js";
import { ago, badge, count, empty, h, heading, notice, number, panel, searchBox, select, sheet } from "../dom.js";

const SECONDS = 3;
const TAGS_SHOWN = 48;

export async function render(parameters, signal) {
  const place = panel();
  const span = select(
    [
      ["10", "Last 10 minutes"],
      ["1", "Last minute"],
      ["60", "Last hour"],
    ],
    { "aria-label": "Window" },
  );
  let search = "";
  const show = () =>
    place.show(async () => {
      const sites = await get("operations", { minutes: span.value });
      const advice =
        "Sites and their tags are rows of `seeds/sites.csv` and `seeds/tags.csv`. For a simulated plant, run `lakemill sites demo`.";
      if (!sites.length) return empty("No plant sites", advice);
      return sites.sort((a, b) => (a.state === "live") - (b.state === "live")).map((each) => site(each, search));
    });
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await show();
    setTimeout(again, SECONDS * 1000);
  };
  span.onchange = show;
  await show();
  setTimeout(again, SECONDS * 1000);
  const box = searchBox("Search tags", (typed) => ((search = typed.toLowerCase()), show()));
  return h(".stack", heading("Operations", box, span), place);
}

function site({ site, description, state, note, last_heard, rate, unfilled_gaps, gaps, tags }, search) {
  const fitting = tags.filter((each) => `${site} ${each.tag} ${each.description}`.toLowerCase().includes(search));
  const gap = (each) => [
    each.tag,
    ...[each.start, each.end].map((time) => new Date(time).toLocaleString()),
    each.reason,
    badge(each.filled ? "filled" : "unfilled"),
    number(each.recovered),
  ];
  return h(
    "section.stack.tight",
    h(
      ".row",
      h("h2", site),
      badge(state),
      h("span.soft.grow", description),
      unfilled_gaps > 0 && h("span.badge.bad", count(unfilled_gaps, "unfilled gap")),
      h("span.soft", `${number(rate)} readings a second`, last_heard && [", heard ", ago(last_heard)]),
    ),
    note && notice(state === "live" ? "warn" : "bad", note[0].toUpperCase() + note.slice(1)),
    h(".tiles", fitting.slice(0, TAGS_SHOWN).map(tile)),
    fitting.length > TAGS_SHOWN &&
      h("p.soft", `And ${count(fitting.length - TAGS_SHOWN, "more tag")}. Search to see them.`),
    gaps.length > 0 && sheet(["Latest gaps", "From", "To", "Why", "State", "#Recovered"], gaps.slice(0, 5).map(gap)),
  );
}

function tile({ tag, unit, description, value, text, quality, series }) {
  const shown = value?.toLocaleString(undefined, { maximumFractionDigits: 2 }) ?? text ?? "–";
  const isDoubtful = quality && quality !== "good";
  return h(
    `.card.tile.${isDoubtful ? "bad" : ""}`,
    { title: description },
    tag,
    isDoubtful && ` (${quality})`,
    h(value == null ? "b.text" : "b", shown, h("small", unit)),
    spark(series),
  );
}

function spark(series) {
  const shape = (name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
    return element;
  };
  const scaled = (values) => {
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return values.map((each) => (most > least ? (each - least) / (most - least) : 0.5));
  };
  const known = series.filter(([, value]) => value != null);
  const [xs, ys] = [scaled(known.map(([time]) => +new Date(time))), scaled(known.map(([, value]) => value))];
  const points = xs.map((x, index) => `${x * 100},${28 - ys[index] * 26}`).join(" ");
  const chart = shape("svg", {
    class: "spark",
    viewBox: "0 0 100 30",
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  chart.append(shape("polyline", { points, "vector-effect": "non-scaling-stroke" }));
  return chart;
}
