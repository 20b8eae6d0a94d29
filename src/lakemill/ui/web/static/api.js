// Requests to the server, and addresses inside the app.

/** Who is signed in, as /api/me says. */
export const me = {};
export const may = (role) =>
  ["reader", "editor", "admin"].indexOf(me.role) >= ["reader", "editor", "admin"].indexOf(role);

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
    throw new Error("The server does not answer. Is `lakemill serve` still running?");
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const text = await response.text();
  const answer = isJson && text ? JSON.parse(text, reviver) : {};
  if (response.ok) return answer;
  if (response.status === 401 && me.name) location.reload();
  throw Object.assign(new Error(`The server answered ${response.status}.`), answer, { status: response.status });
}

export const get = (address, parameters) => request("GET", `/api/${address}${query(parameters)}`);
export const post = (address, body) => request("POST", `/api/${address}`, body);
export const remove = (address) => request("DELETE", `/api/${address}`);
