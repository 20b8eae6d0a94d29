// The plant sites as they are now.
import { get } from "../api.js";
import { badge, count, empty, h, heading, notice, number, panel, searchBox, select, sheet } from "../dom.js";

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
        "Whoever runs this server lists the sites and their tags. They then show here as their readings arrive.";
      if (!sites.length) return empty("No plant sites", advice);
      return sites
        .sort((a, b) => (a.state === "live") - (b.state === "live"))
        .map((each) => site(each, search, span.value * 60000));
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

function site(
  { site, description, state, note, silent_seconds, now, rate, unfilled_gaps, gaps, tags },
  search,
  window,
) {
  const fitting = tags.filter((each) => `${site} ${each.tag} ${each.description}`.toLowerCase().includes(search));
  const unfilled = gaps.filter((each) => !each.filled);
  const [listed, unlisted] = [
    [...unfilled, ...gaps.filter((each) => each.filled).slice(0, 5)],
    unfilled_gaps - unfilled.length,
  ];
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
      h(
        "span.soft",
        state === "live" && `${number(rate)} readings a second, `,
        silent_seconds != null && `last heard ${elapsed(silent_seconds)} ago`,
      ),
    ),
    note && notice(state === "live" ? "warn" : "bad", note[0].toUpperCase() + note.slice(1)),
    h(
      ".tiles",
      fitting.slice(0, TAGS_SHOWN).map((each) => tile(each, state === "live", +new Date(now), window)),
    ),
    fitting.length > TAGS_SHOWN &&
      h("p.soft", `And ${count(fitting.length - TAGS_SHOWN, "more tag")}. Search to see them.`),
    listed.length > 0 && sheet(["Gap in", "From", "To", "Why", "State", "#Recovered"], listed.map(gap), "tall.cards"),
    unlisted > 0 && h("p.soft", `And ${count(unlisted, "older unfilled gap")}.`),
  );
}

function elapsed(seconds) {
  const [size, unit] = [
    [86400, "day"],
    [3600, "hour"],
    [60, "minute"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return count(Math.floor(seconds / size), unit);
}

function tile({ tag, unit, description, value, text, quality, time, series, breaks }, isLive, now, window) {
  const shown = value?.toLocaleString(undefined, { maximumFractionDigits: 2 }) ?? text ?? "–";
  const isDoubtful = quality && quality !== "good";
  return h(
    `.card.tile.${isDoubtful ? "bad" : ""}`,
    { title: description },
    tag,
    isDoubtful && ` (${quality})`,
    h(value == null ? "b.text" : "b", shown, h("small", unit)),
    !isLive && time && h("small", "as of ", new Date(time).toLocaleString()),
    spark(series, breaks, now, window),
  );
}

/** The line stops where nothing was read, and its axis always ends now. */
function spark(series, breaks, now, window) {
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
  const ys = scaled(known.map(([, value]) => value));
  const step = ([time], index) => {
    const point = `${100 - (100 * (now - new Date(time))) / window} ${28 - ys[index] * 26}`;
    return !index || breaks.includes(time) ? `M${point}h0` : `L${point}`;
  };
  const chart = shape("svg", {
    class: "spark",
    viewBox: "0 0 100 30",
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  chart.append(
    shape("path", { d: known.map(step).join(""), "stroke-linecap": "round", "vector-effect": "non-scaling-stroke" }),
  );
  return chart;
}
