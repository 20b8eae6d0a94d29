// Previewing and saving drafts.
import { link, me, post, remove } from "./api.js";
import { resolve } from "./conflicts.js";
import { dialog, fill, h, notice, prose, toast } from "./dom.js";
import { effects } from "./effects.js";
import { showRun, watch } from "./job.js";

export const editsOf = (drafts) => drafts.filter((draft) => draft.isDirty).map((draft) => draft.edit);

export async function watchProposal(job, place) {
  const { result } = await watch(job, place);
  if (!result) return false;
  const log = h("a", { href: link("log") }, "edit log");
  const text = ["Sent for review as ", h("code", result.branch), ". The ", log, " shows what becomes of it."];
  fill(place, notice("good", text), h("pre", result.text));
  return true;
}

export class Saving {
  /** `redraw()` shows the drafts anew. */
  constructor(drafts, redraw) {
    Object.assign(this, { drafts, redraw });
  }

  async preview() {
    const job = await post("preview", { edits: editsOf(this.drafts) }).catch((error) => this.refused(error));
    if (!job) return;
    const box = dialog("Preview: nothing is saved yet");
    const place = h(".stack");
    fill(box.body, place, this.form(box));
    box.addEventListener("close", () => remove(`jobs/${job.id}`).catch(() => {}));
    const { result } = await watch(job, place);
    if (result) fill(place, effects(result.effects));
  }

  ask() {
    const box = dialog(me.review ? "Send for review" : "Save", "narrow");
    const names = this.drafts.filter((draft) => draft.isDirty).map((draft) => draft.seed);
    fill(box.body, h("p", `Changed: ${names.join(", ")}.`), this.form(box));
    box.querySelector("input").focus();
  }

  form(box) {
    const note = h("input.grow", { placeholder: "Why? (optional)", "aria-label": "Note", maxLength: 2000 });
    const andRun = !me.review && this.drafts[0].domain && h("button.primary", "Save and run");
    const trouble = h(".wide");
    const onsubmit = async (event) => {
      event.preventDefault();
      event.target.inert = true;
      const sent = this.drafts
        .filter((draft) => draft.isDirty || draft.offers.length)
        .map((draft) => [draft, draft.rows]);
      const offers = [
        ...new Map(this.drafts.flatMap((draft) => draft.offers).map((each) => [each.job, each])).values(),
      ];
      const order = { edits: editsOf(this.drafts), offers, note: note.value, run: event.submitter === andRun };
      try {
        const answer = await post("save", order);
        box.close();
        await this.saved(answer, sent);
      } catch (error) {
        event.target.inert = false;
        if (box.open && error.status !== 409) return fill(trouble, notice("bad", prose(error.message)));
        box.close();
        this.refused(error);
      }
    };
    const save = h(andRun ? "button" : "button.primary", me.review ? "Send for review" : "Save");
    return h("form.row", { onsubmit }, trouble, note, save, andRun);
  }

  async saved({ job, run }, sent) {
    if (job && !(await watchProposal(job, dialog("Send for review").body))) return;
    if (run) showRun(run, this.redraw);
    else if (!job) toast("good", "Saved. The next run applies it.");
    // A draft that was edited further, while a review was being sent, stays as it is.
    await Promise.all(sent.filter(([draft, rows]) => draft.rows === rows).map(([draft]) => draft.load()));
    this.redraw();
  }

  refused(error) {
    const draft = error.status === 409 && this.drafts.find((each) => each.seed === error.seed);
    if (draft) resolve(draft, error.message, this.redraw);
    else toast("bad", error.message);
  }
}
