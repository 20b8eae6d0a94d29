"use strict";
// Small pieces of the page. Text only ever enters as text nodes, so no name or value is read as markup.

const PAGE_ROWS = 50;
const SVG_TAGS = new Set(["svg", "rect", "path", "text", "title", "g"]);
let report;

function el(tag, attributes, ...children) {
  const isSvg = SVG_TAGS.has(tag) || tag.startsWith("svg:");
  const node = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const NUMBERS = new Intl.NumberFormat("en");
const CLOCK = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const number = (value) => NUMBERS.format(value);
const plural = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
const clock = (seconds) => CLOCK.format(seconds * 1000);
const soft = (text) => el("span", { class: "soft" }, text);
const badge = (word) => el("span", { class: `badge ${word}` }, word);
const address = (view, values) => `#${new URLSearchParams({ ...values, view })}`;
const tableLink = (table) => el("a", { href: address("Table", { id: table.id }) }, table.id);

function percent(part, whole) {
  if (!whole) return "";
  const share = (100 * part) / whole;
  return share > 0 && share < 0.1 ? "<0.1%" : `${share.toFixed(1)}%`;
}

function span(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, word] = units.find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return plural(Math.floor(Math.max(seconds, 0) / size), word);
}

// The file may be opened long after it was made, so ages count from the report's own time.
function moment(seconds) {
  if (!seconds) return soft("–");
  return el("time", { title: `${span(report.now - seconds)} before this report` }, clock(seconds));
}

function card(title, note, ...content) {
  return el("section", {}, el("h2", {}, title), note && el("p", { class: "soft" }, note), ...content);
}

function tiles(items) {
  const tile = ([label, count, tone, href]) =>
    el(href ? "a" : "div", { class: `tile ${count ? tone ?? "" : ""}`, href }, el("b", {}, number(count)), label);
  return el("div", { class: "tiles" }, items.map(tile));
}

// A column is [heading, value of a row, how to show it]. Rows are drawn a page at a time.
function grid(rows, columns, whenEmpty, pageRows = PAGE_ROWS) {
  if (!rows.length) return el("p", { class: "empty" }, whenEmpty);
  const body = el("tbody");
  const more = el("button", { click: () => draw(body.rows.length) });
  const styles = columns.map(([, value, show]) => (!show && typeof value(rows[0]) === "number" ? "number" : ""));
  function draw(from) {
    if (!from) body.replaceChildren();
    for (const row of rows.slice(from, from + (from ? PAGE_ROWS : pageRows))) {
      const cells = columns.map(([heading, value, show], place) =>
        el("td", { class: styles[place], "data-heading": heading }, show ? show(value(row), row) : styles[place] ? number(value(row)) : value(row)));
      body.append(el("tr", {}, cells));
    }
    more.textContent = `Show more (${number(rows.length - body.rows.length)} left)`;
    more.hidden = body.rows.length >= rows.length;
  }
  const heads = columns.map(([heading, value], place) => {
    function sort() {
      const sign = heads[place].getAttribute("aria-sort") === "descending" ? 1 : -1;
      heads.forEach((head) => head.removeAttribute("aria-sort"));
      heads[place].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows = [...rows].sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
      draw(0);
    }
    return el("th", { class: styles[place] }, el("button", { click: sort }, heading));
  });
  draw(0);
  return el("div", {}, el("div", { class: "scroll" }, el("table", { class: "list" }, el("thead", {}, el("tr", {}, heads)), body)), more);
}

// Adds a series of [period, count, period, count, ...] to a count for each period.
function spread(pairs = [], counts = Array(report.periods.count ?? 0).fill(0)) {
  for (let at = 0; at < pairs.length; at += 2) counts[pairs[at]] += pairs[at + 1];
  return counts;
}

// One bar a period: its count, or its share of `wholes`.
function bars(counts, wholes, style = "") {
  const { start, width } = report.periods;
  const heights = counts.map((count, at) => (wholes ? count / (wholes[at] || count || 1) : count));
  const top = Math.max(...heights) || 1;
  const slots = Math.max(counts.length, 30);
  const rects = counts.map((count, at) => {
    const height = Math.max((100 * heights[at]) / top, 4);
    const share = wholes?.[at] ? ` of ${number(wholes[at])} (${percent(count, wholes[at])})` : "";
    return el("rect", { x: at * 10, y: 100 - height, width: 8, height, class: count ? "" : "nothing" },
      el("title", {}, `${clock(start + at * width)}: ${number(count)}${share}`));
  });
  const attributes = { class: `bars ${style}`, viewBox: `0 0 ${slots * 10} 100`, preserveAspectRatio: "none" };
  return el("svg", { ...attributes, role: "img", "aria-label": `${number(sum(counts))} in all` }, rects);
}

function chart(counts, wholes, style = "") {
  const { start, width } = report.periods;
  const ends = [start, start + 30 * width].map((seconds) => el("span", {}, clock(seconds)));
  return el("div", {}, bars(counts, wholes, `large ${style}`), el("div", { class: "axis" }, ends));
}
