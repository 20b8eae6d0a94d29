// Follows a job to its end, whatever becomes of its dialog or of the network meanwhile.
import { get, link, may, post, remove } from "./api.js";
import { badge, dialog, fill, h, notice, prose, toast } from "./dom.js";
import { problem } from "./health.js";

export const KINDS = {
  run: "Run",
  preview: "Preview",
  onboard: "Onboarding",
  review: "Review",
  deployment: "Deployment",
  promotion: "Promotion",
};
export const jobLink = (job) => link(job.kind === "onboard" ? "onboard" : "runs", { job: job.id });
const watchers = new Map();

/** Resolves with the ended job. If `place` has left the page by then, a note says how it ended. */
export async function watch(job, place) {
  const [doing, clock, bar] = [h("span.grow"), h("span.soft"), h("progress")];
  const canStop = may("editor", "*") && ["run", "preview", "onboard"].includes(job.kind);
  const stop = canStop && h("button.small", { onclick: () => remove(`jobs/${job.id}`) }, "Stop");
  fill(place, h(".stack.tight", h(".row", doing, clock, stop), bar));
  watchers.set(job.id, place);
  const isOld = Boolean(job.finished_at);
  let trouble = "";
  while (!job.finished_at) {
    const step =
      job.status === "waiting" ? `Waiting for an earlier ${job.kind} to end` : (job.log.at(-1) ?? "Starting");
    doing.textContent = trouble || step;
    clock.textContent = `${Math.max(0, Math.round((Date.now() - new Date(job.started_at)) / 1000))} s`;
    if (job.total > 1) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
    await new Promise((resolve) => setTimeout(resolve, trouble ? 1000 : 400));
    try {
      [job, trouble] = [await get(`jobs/${job.id}`), ""];
    } catch (error) {
      if ([403, 404].includes(error.status))
        job = { ...job, finished_at: 1, status: "unknown", message: error.message };
      trouble = "The server does not answer. Trying again…";
    }
  }
  fill(place, job.message && notice("bad", prose(job.message)));
  if (!isOld && !place.isConnected && watchers.get(job.id) === place && job.kind !== "preview") {
    const text = [`${KINDS[job.kind]} of ${job.title}: ${job.status}. `, h("a", { href: jobLink(job) }, "Show")];
    toast(job.status === "succeeded" ? "good" : "bad", text, true);
  }
  return job;
}

export async function watchRun(job, place) {
  const ended = await watch(job, place);
  if (!ended.result) return ended;
  const { troubles, held = [], errors, summary, is_elsewhere } = ended.result;
  const again = async () => watchRun(await post("runs", { select: held, accept_shrink: true }), place);
  const mayAccept = held.length > 0 && held.every((id) => may("editor", id.split(".")[0]));
  const offer = `If the change in ${held.join(", ")} is right:`;
  fill(
    place,
    h(".row", badge(is_elsewhere ? "started" : ended.status), ended.message),
    troubles.map((each) => problem(each.table, each, true)),
    errors && notice("bad", prose(errors)),
    mayAccept && notice("warn", offer, " ", h("button.small", { onclick: again }, "Accept and run")),
    summary && h("details", { open: !troubles.length }, h("summary", "Every table"), h("pre", summary)),
  );
  return ended;
}

/** Shows a run in a dialog. Closing the dialog lets it go on. */
export async function showRun(job, whenEnded) {
  await watchRun(job, dialog(`Run ${job.title}`).body);
  whenEnded();
}

export async function run(select, whenEnded, accept_shrink = false) {
  await showRun(await post("runs", { select, accept_shrink }), whenEnded);
}
