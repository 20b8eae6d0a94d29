// The OpenAPI description as a page.
import { request } from "../api.js";
import { h, heading, prose, sheet } from "../dom.js";

export async function render() {
  const { paths, components } = await request("GET", "/openapi.json");
  const resolve = (schema) => (schema.$ref ? components.schemas[schema.$ref.split("/").at(-1)] : schema);
  const type = (schema) => {
    const { anyOf, items, type: name, enum: choices } = resolve(schema);
    if (anyOf) return type(anyOf[0]);
    return choices?.join(" | ") ?? (items ? `list of ${type(items)}` : name);
  };
  const fields = (schema, prefix = "") =>
    Object.entries(resolve(schema).properties ?? {}).flatMap(([name, part]) => [
      {
        name: prefix + name,
        in: "body",
        schema: part,
        required: resolve(schema).required?.includes(name),
        description: part.description,
      },
      ...(part.items ? fields(part.items, `${name}[].`) : []),
    ]);
  const line = (input) => [
    h("code", input.name),
    input.in,
    type(input.schema),
    input.required ? "required" : String(input.schema.default ?? ""),
    h("td.wrap", prose(input.description ?? "")),
  ];
  const operation = ({ path, method, description = "", parameters = [], requestBody }) => {
    const [summary, ...rest] = description.split("\n\n");
    const inputs = [...parameters, ...(requestBody ? fields(requestBody.content["application/json"].schema) : [])];
    return h(
      "details",
      h(
        "summary",
        h(`span.badge.${method === "get" ? "good" : "warn"}`, method.toUpperCase()),
        " ",
        h("code", path),
        " ",
        h("span.soft", prose(summary)),
      ),
      h(
        ".stack.tight",
        rest.map((text) => h("p", prose(text))),
        inputs.length
          ? sheet(["Name", "In", "Type", "Default", "Meaning"], inputs.map(line))
          : h("p.soft", "It takes nothing."),
      ),
    );
  };
  const all = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
  );
  const groups = [...Map.groupBy(all, (each) => each.tags[0])];
  return h(
    ".stack",
    heading("API", h("a.button", { href: "/openapi.json" }, "openapi.json")),
    groups.map(([title, members]) => h(".card.stack.tight", h("h2", title), members.map(operation))),
  );
}
