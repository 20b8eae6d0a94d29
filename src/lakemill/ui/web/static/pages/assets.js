// Promoting Genie spaces and dashboards, and deploying the project.
import { get, link, may, me, path } from "../api.js";
import { empty, field, h, heading, sheet } from "../dom.js";
import { plan } from "../delivery.js";

export async function render() {
  const assets = await get("assets");
  const promote = (asset) => (target) =>
    h(
      "button.small",
      { onclick: () => plan(`assets/${path(asset.name)}/promote`, `Promote ${asset.title}`, target) },
      `Promote to ${target}…`,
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
    "Make a Genie space or a dashboard in dev, and have an admin add it to the list of assets. Its owner can then promote it here.";
  return h(
    ".stack",
    heading(
      "Deploy",
      may("admin") && h("a.button", { href: link("edit", { tab: "assets" }) }, "Edit the list of assets"),
    ),
    assets.length
      ? sheet(["Asset", "Kind", "Owner", "Environments", ""], assets.map(line), "cards")
      : empty("No assets yet", none),
    may("admin") && project(),
  );
}

function project() {
  const target = h("input", { required: true, value: me.target === "local" ? "" : me.target, placeholder: "prod" });
  const onsubmit = (event) => (event.preventDefault(), plan("deploy", "Deploy", target.value));
  return h(
    "form.card.stack",
    { onsubmit },
    h("h2", "Jobs, pipelines and access rules"),
    h("p.soft", "Brings a Databricks target in line with the seeds. You see the plan first."),
    h(".row.fields", field("Target", target), h("button.primary", "Show the plan")),
  );
}
