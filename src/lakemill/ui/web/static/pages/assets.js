// Promoting Genie spaces and dashboards, and deploying the project.
import { get, link, may, me, path, post } from "../api.js";
import { badge, dialog, empty, field, fill, h, heading, notice, sheet } from "../dom.js";
import { watch } from "../job.js";

export async function render() {
  const assets = await get("assets");
  const promote = (asset) => (target) =>
    h(
      "button.small",
      { onclick: () => deliver(`assets/${path(asset.name)}/promote`, `Promote ${asset.title}`, target) },
      `Promote to ${target}`,
    );
  const line = (asset) => [
    h("b", asset.title),
    asset.kind,
    asset.owner,
    asset.environments.join(" → "),
    asset.is_yours
      ? h(".row", asset.environments.slice(1).map(promote(asset)))
      : h("span.soft", "Its owner promotes it"),
  ];
  const none =
    "Make a Genie space or a dashboard in dev, and add its row to `seeds/assets.csv`. Its owner can then promote it here.";
  return h(
    ".stack",
    heading(
      "Deploy",
      may("admin") && h("a.button", { href: link("edit", { tab: "assets" }) }, "Edit the list of assets"),
    ),
    assets.length
      ? sheet(["Asset", "Kind", "Owner", "Environments", ""], assets.map(line))
      : empty("No assets yet", none),
    may("admin") && project(),
  );
}

function project() {
  const target = h("input", { required: true, value: me.target === "local" ? "" : me.target, placeholder: "prod" });
  const onsubmit = (event) => (event.preventDefault(), deliver("deploy", "Deploy", target.value, true));
  return h(
    "form.card.stack",
    { onsubmit },
    h("h2", "Jobs, pipelines and access rules"),
    h("p.soft", "Brings a Databricks target in line with the seeds. You see the plan first."),
    h(".row.fields", field("Target", target), h("button.primary", "Show the plan")),
  );
}

async function deliver(address, title, target, isPlan = false, box) {
  const job = await post(address, { target, dry_run: isPlan });
  box ??= dialog(`${title} to ${target}`);
  const { result, message } = (await watch(job, box.body)) ?? {};
  if (!result || message) return;
  const go = h(
    "button.primary",
    { onclick: () => deliver(address, title, target, false, box) },
    `${title} to ${target}`,
  );
  fill(
    box.body,
    result.status &&
      h(
        ".row",
        badge(result.status),
        result.url?.startsWith("https://") && h("a", { href: result.url, target: "_blank" }, "Open it"),
      ),
    result.changes.length
      ? h("pre", result.changes.join("\n"))
      : !result.status && notice("good", `${target} is up to date.`),
    result.notes.map((note) => notice("warn", note)),
    result.changes.length > 0 && !result.status && (isPlan ? h(".row", go) : notice("good", "Done.")),
  );
}
