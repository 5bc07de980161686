// Where stories come from: the page itself, or the worker that served it. Both have `list` and `story`.
"use strict";

const LISTED_MODELS = 200;

function fileSource({ models, stories, total, changed }) {
  const byName = new Map(stories.map((story) => [story.name, story]));
  const leftOut =
    `There is room for the charts of ${counted(stories.length, "model")}` +
    (models.length < total ? ` and the names of ${whole(models.length)}` : "") +
    ", those with the most drift first. To see another, run its key alone.";
  return {
    live: false,
    note: `${whole(changed)} had a lasting change. ${stories.length < total ? leftOut : ""}`,
    has: (name) => byName.has(name),
    async story(name) {
      if (!byName.has(name)) throw new Error(`This file has no charts for ${name}.`);
      return byName.get(name);
    },
    async list(contains) {
      const matching = models.filter((model) => model.name.toLowerCase().includes(contains.toLowerCase()));
      return { models: matching.slice(0, LISTED_MODELS), total: contains ? matching.length : total };
    },
  };
}

function workerSource() {
  async function get(path) {
    // An address with a password in it cannot be the base of a request.
    const response = await fetch(new URL(path, location.origin + location.pathname)).catch(() => {
      throw new Error("The worker does not answer.");
    });
    const body = await response.json();
    if (!response.ok) throw new Error(body.error);
    return body;
  }
  return {
    live: true,
    note: "",
    has: () => true,
    story: (name) => get(`api/stories/${encodeURIComponent(name)}`),
    list: (contains) => get(`api/models?${new URLSearchParams({ contains, limit: LISTED_MODELS })}`),
  };
}
