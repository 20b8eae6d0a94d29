// A deployment or a promotion: first its plan, then exactly that plan.
import { path, post } from "./api.js";
import { badge, count, dialog, fill, h, notice, prose } from "./dom.js";
import { watch } from "./job.js";

export async function plan(address, title, target) {
  const job = await post(address, { target, dry_run: true });
  await watchDelivery(job, dialog(`${title} to ${target}`).body);
}

export async function watchDelivery(job, place) {
  const { result, message, kind } = await watch(job, place);
  if (!result) return;
  const { changes, notes, plan, target, name, status, url } = result;
  const isDeployment = kind === "deployment";
  const apply = async (event) => {
    const address = isDeployment ? "deploy" : `assets/${path(name)}/promote`;
    event.target.inert = true;
    const started = await post(address, { target, plan }).finally(() => (event.target.inert = false));
    watchDelivery(started, place);
  };
  const made = count(changes.length, "change");
  const lead = plan
    ? `The plan has ${made}. Nothing is changed yet.`
    : message
      ? `It stopped after ${made}, listed below. Make a new plan to finish.`
      : `Done: ${made}.`;
  fill(
    place,
    message && notice("bad", prose(message)),
    changes.length > 0
      ? [notice(plan ? "" : message ? "warn" : "good", lead), h("pre", changes.join("\n"))]
      : notice(message ? "" : "good", message ? "Nothing was changed." : `${target} is up to date.`),
    !plan &&
      url?.startsWith("https://") &&
      h(".row", badge(status), h("a", { href: url, target: "_blank" }, "Open it")),
    notes.map((note) => notice("warn", prose(note))),
    plan &&
      changes.length > 0 &&
      h(".row", h("button.primary", { onclick: apply }, `${isDeployment ? "Deploy" : "Promote"} to ${target}`)),
  );
}
