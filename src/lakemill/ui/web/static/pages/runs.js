// Starting a run, how any job ended, and the runs before.
import { get, may, me, post } from "../api.js";
import { watchDelivery } from "../delivery.js";
import { ago, badge, empty, fill, h, heading, notice, number, panel, select, sheet } from "../dom.js";
import { tableLink } from "../health.js";
import { jobLink, KINDS, watch, watchRun } from "../job.js";
import { watchProposal } from "../saving.js";

const WATCHERS = { run: watchRun, review: watchProposal, deployment: watchDelivery, promotion: watchDelivery };

export async function render({ job }) {
  const [current, past] = [h("div"), panel()];
  const editable = me.domains.filter((domain) => may("editor", domain));
  const scope = select([["", may("editor") ? "All domains" : "All my domains"], ...editable], {
    "aria-label": "Domain",
  });
  const follow = async (job) => {
    const place = h(".stack");
    const head = h(
      ".row",
      h("h2.grow", `${KINDS[job.kind]} of ${job.title}`),
      h("span.soft", `${job.user}, `, ago(job.started_at)),
    );
    fill(current, h(".card.stack", head, place));
    await (WATCHERS[job.kind] ?? watch)(job, place);
    if (!job.finished_at) list(get("runs"));
  };
  const list = (asked) => past.show(async () => [own(await get("jobs")), history((await asked).history)]);
  const start = async () => follow(await post("runs", { select: scope.value ? [scope.value] : [] }));
  const runs = get("runs");
  await list(runs);
  const latest = job ?? (await runs.catch(() => null))?.jobs[0]?.id;
  if (latest)
    await get(`jobs/${encodeURIComponent(latest)}`).then(
      (found) => void follow(found),
      (error) => fill(current, notice("warn", error.message)),
    );
  return h(
    ".stack",
    heading("Runs", may("editor", "*") && [scope, h("button.primary", { onclick: start }, "Run")]),
    current,
    past,
  );
}

function own(jobs) {
  const shown = jobs.filter((job) => job.kind !== "preview").slice(0, 10);
  const line = (job) => [
    h("a", { href: jobLink(job) }, `${KINDS[job.kind]} of ${job.title}`),
    badge(job.status),
    ago(job.started_at),
  ];
  return (
    shown.length > 0 && [h("h2", "What you started"), sheet(["Job", "Status", "Started"], shown.map(line), "cards")]
  );
}

function history(runs) {
  if (!runs.length)
    return empty("No runs yet", "A run loads the sources, applies the rules, builds the marts and publishes them.");
  const linked = (message) => message.split(/(\w+\.\w+)/).map((part, index) => (index % 2 ? tableLink(part) : part));
  const line = (run) => [
    ago(run.started_at),
    badge(run.status),
    run.domains.replaceAll("|", ", "),
    `${number(Math.round((new Date(run.finished_at) - new Date(run.started_at)) / 1000))} s`,
    ...[run.rows_read, run.tables_built, run.tables_failed].map(number),
    h("td.wrap", linked(run.message ?? "")),
  ];
  const headers = [
    "Started",
    "Status",
    "Domains",
    "#Took",
    "#Rows read",
    "#Built",
    "#Failed or held",
    "What went wrong",
  ];
  return [h("h2", "Earlier runs"), sheet(headers, runs.map(line), "cards")];
}
