// Requests to the server, and addresses inside the app.

/** Who is signed in, as /api/me says. */
export const me = {};
const ROLES = ["none", "reader", "editor", "admin"];

/** In one domain, with "*" in any, or with none in all. */
export function may(role, domain) {
  const fits = (pattern) => domain === "*" || (domain && new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(domain));
  const own = Object.entries(me.roles).filter(([pattern]) => fits(pattern));
  return [me.role, ...own.map(([, each]) => each)].some((each) => ROLES.indexOf(each) >= ROLES.indexOf(role));
}

export function query(parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

export const link = (page, parameters) => `#/${page}${query(parameters)}`;
export const path = (...parts) => parts.map(encodeURIComponent).join("/");

export async function request(method, address, body, reviver) {
  const sent = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await fetch(address, { method, ...sent }).catch(() => {
    throw new Error("The server does not answer. Your unsaved changes are kept. Try again in a moment.");
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const text = await response.text();
  const answer = isJson && text ? JSON.parse(text, reviver) : {};
  if (response.ok) return answer;
  if (response.status === 401 && me.name && !address.endsWith("/me")) dispatchEvent(new Event("signedout"));
  throw Object.assign(new Error(`The server answered ${response.status}.`), answer, { status: response.status });
}

export const get = (address, parameters) => request("GET", `/api/${address}${query(parameters)}`);
export const post = (address, body) => request("POST", `/api/${address}`, body);
export const remove = (address) => request("DELETE", `/api/${address}`);
