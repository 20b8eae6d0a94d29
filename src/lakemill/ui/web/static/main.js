// The frame of the app, and the page that each address shows.
import { get, link, may, me, post, remove } from "./api.js";
import { restoreDrafts } from "./draft.js";
import { badge, empty, field, fill, h, notice, toast } from "./dom.js";

const MENU = [
  ["tables", "Tables"],
  ["onboard", "Onboard", "editor"],
  ["runs", "Runs"],
  ["reports", "Reports"],
  ["operations", "Operations"],
  ["assets", "Deploy"],
  ["log", "Edit log", "editor"],
  ["api", "API"],
];
const page = document.querySelector("#page");
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const [address, search] = location.hash.replace(/^#\/?/, "").split("?");
  const name = address || "tables";
  const again = h("button", { onclick: show }, "Try again");
  let content;
  page.ariaBusy = "true";
  try {
    Object.assign(me, await get("me"));
    restoreDrafts();
    frame(name === "edit" ? "tables" : name);
    if (name !== "edit" && !MENU.some(([known]) => known === name)) throw new Error("There is no such page.");
    const { render } = await import(`./pages/${name}.js`);
    content = await render(Object.fromEntries(new URLSearchParams(search)), signal);
  } catch (error) {
    content = error.status === 401 ? signIn() : empty("This page cannot be shown", error.message, again);
  }
  if (signal.aborted) return;
  page.ariaBusy = "false";
  fill(page, me.notice && h(".banner", notice("warn", me.notice)), content);
  scrollTo(0, 0);
  document.title = [page.querySelector("h1")?.textContent, "lakemill"].filter(Boolean).join(" · ");
}

function frame(current) {
  const entries = MENU.filter(([, , role]) => !role || may(role, "*"));
  const signOut = () => remove("session").then(() => location.reload());
  fill(
    document.querySelector("#top"),
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "lakemill"),
    h(
      "nav.grow",
      entries.map(([name, text]) =>
        h("a", { href: link(name), "aria-current": name === current ? "page" : null }, text),
      ),
    ),
    h(
      ".row.soft",
      me.project,
      badge(me.target),
      me.auth !== "none" && [me.name, badge(me.role === "none" ? "by domain" : me.role)],
      me.auth === "token" && h("button.small", { onclick: signOut }, "Sign out"),
    ),
  );
}

function signIn() {
  me.name = null;
  const token = h("input", { type: "password", required: true, autocomplete: "current-password", autofocus: true });
  const answer = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    post("session", { token: token.value }).then(show, (error) =>
      fill(answer, notice("bad", error.status === 401 ? "That token is not valid." : error.message)),
    );
  };
  const hint = "Whoever runs this server gives you one.";
  return h(
    "form.card.stack.login",
    { onsubmit },
    h("h1", "Sign in"),
    field("Token", token, hint),
    answer,
    h("button.primary", "Sign in"),
  );
}

addEventListener("hashchange", show);
addEventListener("signedout", () => me.name && ((me.name = null), show()));
addEventListener("unhandledrejection", (event) => toast("bad", event.reason.message));
show();
