// Starting a run, watching it, and the runs before.
import { get, may, me, post } from "../api.js";
import { ago, badge, empty, fill, h, heading, number, panel, select, sheet } from "../dom.js";
import { watchRun } from "../job.js";

export async function render({ job }) {
  const [current, past] = [h("div"), panel()];
  const scope = select([["", "All domains"], ...me.domains], { "aria-label": "Domain" });
  const follow = async (job) => {
    const place = h(".stack");
    fill(
      current,
      h(
        ".card.stack",
        h(".row", h("h2.grow", `Run of ${job.title}`), h("span.soft", `${job.user}, `, ago(job.started_at))),
        place,
      ),
    );
    if ((await watchRun(job, place)) && !job.finished_at) list(get("runs"));
  };
  const list = (asked) => past.show(async () => history((await asked).history));
  const start = async () => follow(await post("runs", { select: scope.value ? [scope.value] : [] }));
  const runs = get("runs");
  await list(runs);
  const latest = job ?? (await runs.catch(() => null))?.jobs[0]?.id;
  if (latest) follow(await get(`jobs/${encodeURIComponent(latest)}`));
  return h(
    ".stack",
    heading("Runs", may("editor") && [scope, h("button.primary", { onclick: start }, "Run")]),
    current,
    past,
  );
}

function history(runs) {
  if (!runs.length)
    return empty("No runs yet", "A run loads the sources, applies the rules, builds the marts and publishes them.");
  const line = (run) => [
    ago(run.started_at),
    badge(run.status),
    run.domains.replaceAll("|", ", "),
    `${number(Math.round((new Date(run.finished_at) - new Date(run.started_at)) / 1000))} s`,
    ...[run.rows_read, run.tables_built, run.tables_failed].map(number),
    run.message,
  ];
  return sheet(["Started", "Status", "Domains", "#Took", "#Rows read", "#Built", "#Failed", "Message"], runs.map(line));
}
