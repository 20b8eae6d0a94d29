// Shows a job's progress until it ends.
import { get, link, may, post, remove } from "./api.js";
import { badge, dialog, fill, h, notice, toast } from "./dom.js";

/** Resolves with the ended job, or with null once `place` has left the page. */
export async function watch(job, place) {
  const [doing, clock, bar] = [h("span.grow"), h("span.soft"), h("progress")];
  const canStop = may("editor") && ["run", "preview", "onboard"].includes(job.kind);
  const stop = canStop && h("button.small", { onclick: () => remove(`jobs/${job.id}`) }, "Stop");
  fill(place, h(".stack.tight", h(".row", doing, clock, stop), bar));
  while (!job.finished_at) {
    doing.textContent = job.status === "waiting" ? "Waiting for another job to end" : (job.log.at(-1) ?? "Starting");
    clock.textContent = `${Math.max(0, Math.round((Date.now() - new Date(job.started_at)) / 1000))} s`;
    if (job.total > 1) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
    await new Promise((resolve) => setTimeout(resolve, 400));
    if (!place.isConnected) return null;
    job = await get(`jobs/${job.id}`).catch((error) => ({
      ...job,
      finished_at: 1,
      status: "failed",
      message: error.message,
    }));
  }
  fill(place, job.message && notice("bad", job.message));
  return job;
}

export async function watchRun(job, place) {
  const ended = await watch(job, place);
  if (!ended?.result) return ended;
  const again = async () => watchRun(await post("runs", { select: ended.result.select, accept_shrink: true }), place);
  const offer = "A full load is much smaller than its table, and was held. If the rows are really gone:";
  fill(
    place,
    h(".row", badge(ended.status), ended.message),
    h("pre", ended.result.summary),
    ended.result.is_held &&
      may("editor") &&
      notice("warn", offer, " ", h("button.small", { onclick: again }, "Accept and run")),
  );
  return ended;
}

/** Starts a run and shows it in a dialog. Closing the dialog lets it go on. */
export async function run(select, whenEnded) {
  const job = await post("runs", { select }).catch((error) => {
    if (error.job) location.hash = link("runs", { job: error.job });
    throw error;
  });
  const box = dialog(`Run ${job.title}`);
  if (await watchRun(job, box.body)) whenEnded();
  else toast("good", "The run goes on. Watch it under Runs.");
}
