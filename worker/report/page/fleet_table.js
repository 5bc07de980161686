// The models as a table, worst first unless the reader sorts it otherwise.
"use strict";

const PAGE_MODELS = 50;
const MOST_MODELS = 1000;
const COLUMNS = {
  name: "Model",
  rank: "What stands out",
  latest: "Episodes",
  sustained: "Lasting changes",
  gaps: "Open gaps",
  clusters: "Clusters",
};

/** What to ask a source for. A field that the address has wrong is left at its default. */
function queryOf({ contains = "", state, order, limit }) {
  return {
    contains,
    state: Object.hasOwn(STATES, state) ? state : "",
    order: Object.hasOwn(COLUMNS, order) ? order : "rank",
    limit: Math.min(Math.max(parseInt(limit) || 0, PAGE_MODELS), MOST_MODELS),
  };
}

function modelsSection({ models, matching, note }, address, frame) {
  const { contains, order, limit } = queryOf(address);
  const search = withProperties(element("input"), {
    id: "search",
    type: "search",
    placeholder: "Find a model",
    ariaLabel: "Find a model",
    value: contains,
    oninput: ({ target }) => amendAddress({ contains: target.value, limit: null }),
  });
  const head = tableHead(Object.entries(COLUMNS).map(([order, label]) => link(hrefWith({ order }), label)));
  const sorted = head.querySelectorAll("th")[Object.keys(COLUMNS).indexOf(order)];
  sorted.ariaSort = order === "name" ? "ascending" : "descending";
  const topics = new Set(models.map((model) => partsOf(model.name).topic));
  const rows = models.map((model) => modelRow(model, frame, topics.size > 1));
  const more = () => amendAddress({ limit: Math.min(4 * limit, MOST_MODELS) });
  const rest =
    limit < MOST_MODELS && models.length === limit ? button("more", more, "Show more") : "Search for others.";
  return section(
    "models",
    counted(matching, contains || address.state ? "matching model" : "model"),
    note,
    element("p.controls", search),
    rows.length > 0 && scrolling(element("table", head, element("tbody", rows))),
    models.length < matching &&
      element("p.controls.rest", `The first ${whole(models.length)} are listed. `, rest),
  );
}

function modelRow(model, frame, withTopic) {
  const { name, states, severity, summary, sustained = 0, gaps = 0, clusters = 0, undrawn } = model;
  const [{ topic, key }, title] = [partsOf(name), plainName(name)];
  const tags = states.slice(states[0] === "attention").map((state) => STATES[state]);
  const row = element(
    "tr",
    element(
      "th",
      undrawn ? title : link(hrefOf({ name }), title),
      withTopic && key && element("small", topic),
    ),
    element(
      "td.state",
      tags.map(({ label, colour }) => element("b", swatch(colour), label)),
      summary && element("div", severityTag(severity), " ", summary),
    ),
    element("td", frame && episodeStrip(model.episodes ?? [], frame)),
    [sustained, gaps, clusters].map((count) => element("td", states.includes("unread") ? "–" : whole(count))),
  );
  return keyed(name, row);
}

/** On the timeline's axis. The first is the worst, and is drawn on top. */
function episodeStrip(episodes, frame) {
  const along = d3.scaleLinear([frame.from, frame.to], [0, 100]).clamp(true);
  const bar = ([kind, from, to]) => {
    const { label, colour } = EPISODES[kind];
    const title = `${label} from ${frame.place(from)}`;
    const node = withProperties(element("span"), { title, role: "img", ariaLabel: title });
    const width = along(to ?? frame.to) - along(from);
    Object.assign(node.style, { left: `${along(from)}%`, width: `${width}%`, background: colour });
    return node;
  };
  return element("div.strip", episodes.toReversed().map(bar));
}
