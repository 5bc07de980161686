// Where the page's contents come from: the page itself, or the worker that served it.
"use strict";

const ANSWER_MILLISECONDS = 8000;

function fileSource({ fleet, stories, input }) {
  const byName = new Map(stories.map((story) => [story.name, story]));
  const room =
    `This file has room for the charts of ${counted(stories.length, "model")}` +
    (fleet.models.length < fleet.total ? ` and the names of ${whole(fleet.models.length)}` : "") +
    ", the worst first. To see another, run its key alone.";
  return {
    live: false,
    status: async () => ({ models: fleet.total, input }),
    async story(name) {
      if (!byName.has(name)) throw new Error(`This file has no charts for ${plainName(name)}.`);
      return byName.get(name);
    },
    async fleet({ contains, state, order, limit }) {
      const matching = fleet.models
        .filter((model) => model.name.toLowerCase().includes(contains.toLowerCase()))
        .filter((model) => !state || model.states.includes(state));
      const height = (model) => (order === "name" ? 0 : -(model[order] ?? 0));
      const first = d3.sort(matching, height, (model) => model.name).slice(0, limit);
      return {
        ...fleet,
        matching: contains ? matching.length : (fleet.counts[state] ?? fleet.total),
        models: first.map((model) => ({ ...model, undrawn: !byName.has(model.name) })),
        note: stories.length < fleet.total && room,
      };
    },
  };
}

function workerSource() {
  async function get(path, query = {}) {
    // An address with a password in it cannot be the base of a request.
    const url = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_MILLISECONDS) }).catch(() => {
      throw new Error("The worker does not answer. It has stopped or hangs, or the network is down.");
    });
    const body = await response.json().catch(() => null);
    if (response.ok && body) return body;
    throw new Error(
      body?.error ?? `The worker, or a proxy before it, gave no data (HTTP ${response.status}).`,
    );
  }
  return {
    live: true,
    status: () => get("api/status"),
    story: (name, features) => get(`api/stories/${encodeURIComponent(name)}`, { features }),
    fleet: (query) => get("api/fleet", query),
  };
}
