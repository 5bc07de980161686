// The list of models, shown when there are several.
"use strict";

/** Fills `nav`, and returns a function that shows a listing in it. The search box outlives listings. */
function modelList(nav, source, onSearch) {
  const search = withProperties(element("input"), { type: "search", placeholder: "Find a model" });
  search.ariaLabel = search.placeholder;
  search.oninput = () => onSearch(search.value);
  const [count, note, body] = [element("h2"), element("p.note"), element("tbody")];
  const columns = ["Model", "Live clusters", "Lasting changes", "Drift now", "Open gaps"];
  const head = element(
    "thead",
    element(
      "tr",
      columns.map((text) => element("th", text)),
    ),
  );
  nav.append(
    element("div.controls", count, search),
    note,
    element("div.scrolls", element("table", head, body)),
  );

  const row = (model, current) => {
    const link = withProperties(element("a", model.name), { href: `#${encodeURIComponent(model.name)}` });
    const facts = [model.clusters, model.sustained, model.drift, model.gaps];
    const cells = facts.map((fact) => element("td", `${fact ?? "–"}`));
    const name = element("th", source.has(model.name) ? link : model.name);
    return withProperties(element("tr", name, cells), { ariaCurrent: model.name === current });
  };
  return ({ models, total, unavailable = [] }, current) => {
    nav.hidden = total < 2 && !search.value && !unavailable.length && nav.hidden;
    count.textContent = counted(total, search.value ? "matching model" : "model");
    note.textContent = [
      source.note,
      models.length < total ? `The first ${whole(models.length)} are listed: search for others.` : "",
      unavailable.length ? `No answer yet for ${listed(unavailable)}.` : "",
    ].join(" ");
    body.replaceChildren(...models.map((model) => row(model, current)));
  };
}
