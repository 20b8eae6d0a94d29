// Someone else was first: merge with their rows, and ask about each thing that both changed.
import { dialog, fill, h, notice, sheet, toast } from "./dom.js";

export function resolve(draft, message, redraw) {
  const box = dialog("Someone else was first");
  const merge = async (choices, version) => {
    const answer = await draft
      .merge(choices, version)
      .catch((error) => void box.body.append(notice("bad", error.message)));
    if (answer?.conflicts.length) return fill(box.body, questions(answer, merge));
    if (!answer) return;
    box.close();
    redraw();
    toast("good", "Your changes are on top of theirs. Look them over, then save.");
  };
  const discard = async () => {
    await draft.load();
    box.close();
    redraw();
  };
  fill(
    box.body,
    h("p", message, " Nothing was saved, and your changes are still here."),
    h(
      ".row",
      draft.text == null && h("button.primary", { onclick: () => merge() }, "Merge with theirs"),
      h("button", { onclick: discard }, `Discard my ${draft.seed}`),
    ),
  );
}

function questions({ conflicts, version }, merge) {
  const onsubmit = (event) => {
    event.preventDefault();
    merge(Object.fromEntries(new FormData(event.target)), version);
  };
  return h("form.stack.plain", { onsubmit }, conflicts.map(question), h(".row", h("button.primary", "Merge")));
}

function question({ id, mine, theirs, headers: clashing }) {
  const headers = [...new Set([...mine, ...theirs].flatMap(Object.keys))];
  const title =
    id === "order"
      ? "You both moved rows. Which order holds?"
      : mine.length && theirs.length
        ? `You both changed ${clashing.join(", ")} in this row.`
        : "One of you deleted this row, and the other changed it.";
  const line = (row) => headers.map((header) => h(clashing.includes(header) ? "td.fault" : "td", row[header]));
  const side = (value, rows) => [
    h("label.choice", h("input", { type: "radio", name: id, value, required: true }), `Keep ${value}`),
    rows.length ? sheet(headers, rows.map(line)) : h("p.soft", "Deleted."),
  ];
  return h(".card.stack.tight", h("h2", title), side("mine", mine), side("theirs", theirs));
}
