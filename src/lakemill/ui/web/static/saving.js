// Previewing and saving drafts, and what to do when someone else was first.
import { me, post, remove } from "./api.js";
import { count, dialog, fill, h, notice, toast } from "./dom.js";
import { effects } from "./effects.js";
import { watch } from "./job.js";

export const editsOf = (drafts) => drafts.filter((draft) => draft.isDirty).map((draft) => draft.edit);

export class Saving {
  /** `redraw()` shows the drafts anew, and `run()` starts a run of what is being edited. */
  constructor(drafts, redraw, run) {
    Object.assign(this, { drafts, redraw, run });
  }

  async preview() {
    const job = await post("preview", { edits: editsOf(this.drafts) }).catch((error) => this.refused(error));
    if (!job) return;
    const box = dialog("Preview: nothing is saved yet");
    const place = h(".stack");
    fill(box.body, place, this.form(box));
    const ended = await watch(job, place);
    if (!ended) remove(`jobs/${job.id}`);
    else if (ended.result) fill(place, effects(ended.result.effects));
  }

  ask() {
    const box = dialog(me.review ? "Send for review" : "Save", "narrow");
    const files = this.drafts.filter((draft) => draft.isDirty).map((draft) => h("code", draft.file));
    fill(box.body, h(".row", files), this.form(box));
    box.querySelector("input").focus();
  }

  form(box) {
    const note = h("input.grow", { placeholder: "Why? (optional)", "aria-label": "Note", maxLength: 2000 });
    const andRun = !me.review && this.run && h("button.primary", "Save and run");
    const onsubmit = async (event) => {
      event.preventDefault();
      event.target.inert = true;
      const offers = [...new Set(this.drafts.flatMap((draft) => draft.offers))];
      const order = { edits: editsOf(this.drafts), offers, note: note.value };
      const answer = await post("save", order).catch((error) => this.refused(error));
      box.close();
      if (answer) await (answer.job ? this.proposed(answer.job) : this.saved(event.submitter === andRun));
    };
    return h(
      "form.row",
      { onsubmit },
      note,
      h(andRun ? "button" : "button.primary", me.review ? "Send for review" : "Save"),
      andRun,
    );
  }

  async reload() {
    await Promise.all(this.drafts.map((draft) => draft.load()));
    this.redraw();
  }

  async saved(isToRun) {
    await this.reload();
    if (isToRun) this.run();
    else toast("good", "Saved. The next run applies it.");
  }

  async proposed(job) {
    const box = dialog("Send for review");
    const { result } = (await watch(job, box.body)) ?? {};
    if (!result) return;
    const text = [
      "Sent for review as the branch ",
      h("code", result.branch),
      ". You will see it here once it is merged.",
    ];
    fill(box.body, notice("good", text), h("pre", result.text));
    await this.reload();
  }

  refused(error) {
    if (error.status !== 409) return toast("bad", error.message);
    const box = dialog("Someone else was first", "narrow");
    const merge = async () => {
      box.close();
      const clashes = await this.drafts.find((draft) => draft.seed === error.seed).merge();
      this.redraw();
      if (clashes)
        toast(
          "bad",
          `You both changed ${count(clashes, "row")}. Both versions are shown: delete the one that should go.`,
        );
      else toast("good", "Your changes are on top of theirs. Look them over, then save.");
    };
    const discard = () => (box.close(), this.reload());
    const buttons = [
      h("button.primary", { onclick: merge }, "Merge with theirs"),
      h("button", { onclick: discard }, "Discard mine"),
    ];
    fill(box.body, h("p", error.message, " Nothing was saved, and your changes are still here."), h(".row", buttons));
  }
}
