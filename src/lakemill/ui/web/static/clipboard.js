// Blocks of cells as spreadsheets copy them: tabs between cells, and quotes around a cell with a tab or a line break.

export function toText(block) {
  const cell = (text) => (/[\t\n]|^"/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return block.map((cells) => cells.map(cell).join("\t")).join("\n");
}

export function fromText(text) {
  const block = [[]];
  const whole = `${text.replace(/\r\n?/g, "\n").replace(/\n$/, "")}\n`;
  for (const [, quoted, plain, end] of whole.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*))([\t\n])/g)) {
    // Excel leaves a cell such as "a b" as it is, and in a seed those quotes mean something.
    const isEscaped = quoted != null && /[\t\n]|^""/.test(quoted);
    block.at(-1).push(isEscaped ? quoted.replaceAll('""', '"') : (plain ?? `"${quoted}"`));
    if (end === "\n") block.push([]);
  }
  return block.slice(0, -1);
}
