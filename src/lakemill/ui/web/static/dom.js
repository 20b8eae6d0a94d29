// Small builders of elements. Text only ever becomes a text node, so no cell or name can become markup.

/** h("a.button.small", { href, onclick }, ...children). The properties may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(element, ...rest);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child != null && child !== false && child !== ""));
  return element;
}

export const number = (value) => (value == null ? "" : value.toLocaleString());
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const notice = (tone, ...text) => h(`.notice.${tone}`, ...text);
export const empty = (title, text, ...more) => h(".card.empty", h("h2", title), h("p", prose(text)), ...more);
export const heading = (title, ...actions) => h(".row", h("h1.grow", title), ...actions);
export const field = (label, control, hint) => h("label", label, control, hint && h("small", prose(hint)));
export const value = (cell) => (cell == null ? h("span.null", "empty") : String(cell));

/** Help text, in which backticks mark code. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

export function ago(time) {
  if (!time) return "";
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [size, unit] =
    [
      [86400, "day"],
      [3600, "hour"],
      [60, "minute"],
    ].find(([size]) => seconds >= size) ?? [];
  const text = size ? `${count(Math.floor(seconds / size), unit)} ago` : "just now";
  return h("time", { title: new Date(time).toLocaleString() }, text);
}

export function since(time) {
  const text = time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return text && h("span.since", ` Since ${text}.`);
}

const TONES = {
  good: ["healthy", "succeeded", "live", "saved", "merged", "deployed", "promoted", "created", "updated", "filled"],
  warn: ["held", "stale", "warning", "partly deployed", "stopped", "stalled", "running", "waiting", "proposed"],
  bad: ["failed", "closed", "could not deploy", "could not promote", "silent", "disconnected", "refused", "unfilled"],
};

export function badge(word) {
  return h(`span.badge.${Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? ""}`, word);
}

/** A header that starts with # is of numbers. A row is a `tr`, or a list of cells or `td`s. */
export function sheet(headers, rows, kind = "") {
  const cell = (content, index) => {
    const td = content?.tagName === "TD" ? content : h("td", content);
    td.classList.toggle("number", headers[index].startsWith("#"));
    td.dataset.heading = headers[index].replace(/^#/, "");
    if (td.textContent.length > 45) td.title = td.textContent;
    return td;
  };
  const head = headers.map((text) => h(text.startsWith("#") ? "th.number" : "th", text.replace(/^#/, "")));
  const body = rows.map((row) => (Array.isArray(row) ? h("tr", row.map(cell)) : row));
  return h(`.sheet.${kind}`, h("table", h("thead", h("tr", head)), h("tbody", body)));
}

export function pager(offset, size, total, go) {
  if (total <= size) return null;
  return h(
    ".row",
    h("span.soft.grow", `${number(offset + 1)} to ${number(Math.min(offset + size, total))} of ${number(total)}`),
    h("button.small", { disabled: !offset, onclick: () => go(Math.max(0, offset - size)) }, "Previous"),
    h("button.small", { disabled: offset + size >= total, onclick: () => go(offset + size) }, "Next"),
  );
}

export function select(options, properties = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    properties,
    pairs.map(([value, text]) => h("option", { value }, text)),
  );
}

export function searchBox(placeholder, onsearch, value = "") {
  const box = h("input", { type: "search", placeholder, "aria-label": placeholder, value });
  box.oninput = delayed(200, () => onsearch(box.value));
  return box;
}

export function delayed(milliseconds, action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** A part of a page that `show` fills from a request. An answer that a later request overtook is dropped. */
export function panel() {
  const element = h(".stack");
  let latest = 0;
  element.show = async (render) => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await render().catch((error) => notice("bad", error.message));
    if (turn !== latest) return;
    element.ariaBusy = "false";
    fill(element, content);
  };
  return element;
}

/** One that `isLasting` stays until it is clicked. */
export function toast(tone, text, isLasting = false) {
  const element = document.querySelector("#toasts").appendChild(notice(tone, text));
  if (isLasting) element.append(" ", h("button.small", "Dismiss"));
  else setTimeout(() => element.remove(), tone === "bad" ? 9000 : 3500);
  element.classList.toggle("lasting", isLasting);
  element.onclick = () => element.remove();
}

export function dialog(title, kind = "") {
  const body = h(".stack");
  const close = h("button.small", { onclick: () => element.close() }, "Close");
  const head = h(".row", h("h2.grow", title), close);
  const element = h(`dialog.${kind}`, { "aria-label": title }, h(".stack", head, body));
  element.addEventListener("close", () => element.remove());
  document.body.appendChild(element).showModal();
  return Object.assign(element, { body });
}
