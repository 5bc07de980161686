// Plain names for what the messages call by a code.
"use strict";

const EPISODES = {
  sustained: { label: "Lasting change", colour: "#b3261e" },
  suspected: { label: "Possible change", colour: "#7a4fd0" },
  temporary: { label: "Passing change", colour: "#d99a1e" },
  gap: { label: "Missing or stuck data", colour: "#6b7280" },
};
const EVENTS = {
  "drift.sustained": EPISODES.sustained,
  "drift.suspected": EPISODES.suspected,
  "drift.temporary": EPISODES.temporary,
  "data.gap": { ...EPISODES.gap, label: "Data stopped" },
  "data.stuck": { ...EPISODES.gap, label: "Stuck value" },
  "data.restored": { ...EPISODES.gap, label: "Data is back" },
  "data.joined": { ...EPISODES.gap, label: "New feature" },
  "data.overflow": { ...EPISODES.gap, label: "Model is full" },
  "cluster.created": { label: "New cluster" },
  "cluster.moved": { label: "Cluster moved" },
  "cluster.merged": { label: "Clusters merged" },
  "cluster.split": { label: "Cluster split" },
  "cluster.expired": { label: "Cluster ended" },
  "cluster.returned": { label: "Cluster is back" },
};

/** A model's name is TOPIC/PARTITION, or TOPIC/PARTITION/KEY. */
function partsOf(name) {
  const [, topic, partition, key] = /^([^/]+)\/(\d+)(?:\/(.*))?$/s.exec(name) ?? [];
  return { topic, partition, key };
}

function plainName(name) {
  const { topic, partition, key } = partsOf(name);
  return key ?? (topic ? `Partition ${partition} of ${topic}` : name);
}
