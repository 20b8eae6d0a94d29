// Lineage: sources on the left, and each table to the right of all that it reads.

const MOST_NODES = 150;
const BOX = { width: 196, height: 40, column: 238, row: 52, letters: 26 };

const NARROW = matchMedia("(max-width: 640px)");

// On a phone, each column of the graph becomes a band, and each table names what it reads.
function stacked(columns) {
  const labels = new Map(columns.flat().map((node) => [node.id, node.label]));
  const box = (node) => {
    const reads = node.parents.map((id) => labels.get(id)).filter(Boolean);
    return el(node.href ? "a" : "div", { href: node.href, class: `node ${node.style}` },
      el("b", {}, node.label), soft(node.kind), reads.length > 0 && soft(`reads ${reads.join(", ")}`));
  };
  return el("div", { class: "bands" }, columns.map((column) => el("div", {}, column.map(box))));
}

// A node is {id, label, kind, style, href, parents}.
function graph(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const parentsOf = (node) => node.parents.map((id) => byId.get(id)).filter((other) => other && other !== node);
  function depth(node) {
    if (node.depth === undefined) {
      node.depth = 0; // Two domains may read each other.
      node.depth = Math.max(0, ...parentsOf(node).map((parent) => depth(parent) + 1));
    }
    return node.depth;
  }
  const columns = [];
  for (const node of nodes) (columns[depth(node)] ??= []).push(node);
  const filled = columns.filter(Boolean);
  const pull = (node) => sum(parentsOf(node).map((parent) => parent.y)) / (parentsOf(node).length || 1);
  filled.forEach((column, at) => {
    column.sort((a, b) => pull(a) - pull(b));
    // Odd columns sit half a row lower, so that a line which passes one runs between its boxes.
    column.forEach((node, row) => Object.assign(node, { x: 2 + at * BOX.column, y: 2 + (row + (at % 2) / 2) * BOX.row }));
  });
  if (NARROW.matches) return stacked(filled);
  const lines = nodes.flatMap((node) => parentsOf(node).map((parent) => {
    const [x, y, endY] = [parent.x + BOX.width, parent.y + BOX.height / 2, node.y + BOX.height / 2];
    const path = el("path", { d: `M${x} ${y}C${x + 30} ${y} ${node.x - 30} ${endY} ${node.x} ${endY}` });
    for (const end of [parent, node]) (end.lines ??= []).push(path);
    return path;
  }));
  const short = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  const light = (node, isOn) => () => node.lines?.forEach((path) => path.classList.toggle("lit", isOn));
  const boxes = nodes.map((node) =>
    el(node.href ? "svg:a" : "g", {
      href: node.href, class: node.style, transform: `translate(${node.x} ${node.y})`,
      mouseenter: light(node, true), mouseleave: light(node, false),
    },
      el("title", {}, `${node.label} (${node.kind})`),
      el("rect", { width: BOX.width, height: BOX.height, rx: 7 }),
      el("text", { x: 10, y: 17 }, short(node.label, BOX.letters)),
      el("text", { x: 10, y: 32, class: "kind" }, short(node.kind, BOX.letters + 7))));
  const width = Math.max(...nodes.map((node) => node.x)) + BOX.width + 4;
  const height = Math.max(...nodes.map((node) => node.y)) + BOX.height + 4;
  return el("div", { class: "scroll" }, el("svg", { class: "graph", width, height }, lines, boxes));
}

function tableNodes(ids, focus) {
  const nodes = [];
  const sources = new Set();
  for (const id of ids) {
    const table = report.byId.get(id);
    const [domain, label] = id.split(".");
    (table?.sources ?? []).forEach((source) => sources.add(source));
    nodes.push({
      id, label,
      kind: table ? `${table.health} · ${table.layer} · ${domain}` : `${domain} · not in this report`,
      style: `${table?.health ?? ""} ${id === focus ? "focus" : ""}`,
      href: table && address("Table", { id }),
      parents: [...(table?.parents ?? []), ...(table?.sources ?? []).map((source) => `source ${source}`)],
    });
  }
  const source = (label) => ({ id: `source ${label}`, label, kind: "source", style: "source", parents: [] });
  return [...[...sources].map(source), ...nodes];
}

// All that these tables read, and all that reads them, nearest first.
function related(tables) {
  const reach = (side) => {
    const found = new Set(tables.map((table) => table.id));
    for (const id of found) (report.byId.get(id)?.[side] ?? []).forEach((other) => found.add(other));
    return found;
  };
  return [...new Set([...reach("parents"), ...reach("readers")])];
}

function lineage(tables, focus) {
  if (!tables.length) return card("Lineage", "", el("p", { class: "empty" }, "No tables."));
  const ids = related(tables);
  if (ids.length <= MOST_NODES || focus) {
    const cut = ids.length > MOST_NODES ? ` The first ${MOST_NODES} of ${number(ids.length)} are drawn.` : "";
    const note = `Data flows ${NARROW.matches ? "downwards" : "from left to right"}. Choose a table to open it.${cut}`;
    return card("Lineage", note, graph(tableNodes(ids.slice(0, MOST_NODES), focus)));
  }
  const few = (names = []) => names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
  const links = (table) => (table.parents?.length ?? 0) + table.readers.length;
  return card("Lineage", `${number(ids.length)} tables are too many to draw. Choose a domain above, or open a table.`,
    grid([...tables].sort((a, b) => links(b) - links(a)), [
      TABLE_COLUMN,
      ["Sources", (table) => few(table.sources)],
      ["Reads", (table) => few(table.parents)],
      ["Is read by", (table) => few(table.readers)],
    ]));
}
