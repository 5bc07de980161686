// Says whether what is shown is current, and what is wrong if it is not. It stays in sight at the top.
"use strict";

const QUIET_SECONDS = 60;
const KAFKA_SECONDS = 3;
const STALLED_SECONDS = 15;
const BEHIND_RECORDS = 10_000;
const ALL_REJECTED = 20; // in a row
const [FEW_REJECTED, FORGOTTEN_SECONDS] = [0.01, 600]; // A smaller share is told only for this long.

const lasting = (seconds) => duration(1000 * seconds);

/** The gravest first. Each has a `level` and a `text`, and a failure has a `title` of a few words. */
function noticesOf({ workers = [], unavailable = [], input }) {
  const notices = workers.map((worker) => workerNotice(worker, workers.length > 1)).filter(Boolean);
  if (unavailable.length && !notices.length) {
    const text = `No worker answers for ${listed(unavailable.map(plainName))}, so some models are missing.`;
    notices.push(failure("Incomplete", text));
  }
  const inputs = input ? [input] : workers.map((worker) => worker.input);
  return [...notices, rejectionNotice(inputs, !input)].filter(Boolean);
}

const failure = (title, text) => ({ level: "failed", title, text });
const failureIn = (status) => noticesOf(status).find((notice) => notice.title);

function workerNotice({ url, fault, waiting, kafkaSeconds, input }, named) {
  const worker = named ? `worker at ${url}` : "worker";
  const stuck = (why) => failure("Stuck", `The ${worker} is not reading its input: ${why}.`);
  if (fault) return stuck(fault);
  // A reason is a phrase, or whole sentences.
  if (waiting) return failure("Not ready", waiting.endsWith(".") ? waiting : `The ${worker} is ${waiting}.`);
  if (kafkaSeconds >= KAFKA_SECONDS) {
    return failure("Waiting for Kafka", `Kafka has not answered the ${worker} for ${lasting(kafkaSeconds)}.`);
  }
  if (input.stalledSeconds < STALLED_SECONDS) return null;
  const records = counted(input.lag, "record has", "records have");
  return stuck(`${records} waited for ${lasting(input.stalledSeconds)}`);
}

function rejectionNotice(inputs, live) {
  const [rejected, points] = ["rejected", "points"].map((field) => d3.sum(inputs, (input) => input[field]));
  if (!rejected) return null;
  const { example, exampleSeconds } = d3.least(inputs, (input) =>
    input.rejected ? (input.exampleSeconds ?? 0) : NaN,
  );
  const inARow = d3.max(inputs, (input) => input.inARow);
  const more = `${live ? "The latest" : "The commonest reason"}: ${example} The dead letters have them all.`;
  if (!points) {
    const text = `Every record read so far (${whole(rejected)}) was rejected. ${more}`;
    return failure("Rejecting every record", text);
  }
  if (inARow >= ALL_REJECTED) {
    const text = `The last ${counted(inARow, "record")} of a partition were all rejected. ${more}`;
    return failure("Rejecting records", text);
  }
  if (rejected < FEW_REJECTED * points && exampleSeconds > FORGOTTEN_SECONDS) return null;
  const text = `${counted(rejected, "record was", "records were")} rejected, and ${counted(points, "point")} accepted. `;
  return { level: "warning", text: text + more };
}

/** For workers that have nothing wrong. */
function pulse(workers) {
  const inputs = workers.map((worker) => worker.input);
  const lag = d3.sum(inputs, (each) => each.lag);
  const quiet = d3.min(inputs, (each) => each.quietSeconds);
  if (lag >= BEHIND_RECORDS) return { level: "warning", title: `Catching up, ${whole(lag)} records behind` };
  if (quiet == null) return { level: "quiet", title: "Connected, and waiting for a record" };
  if (quiet >= QUIET_SECONDS) return { level: "quiet", title: `Connected, no record for ${lasting(quiet)}` };
  return { level: "live", title: "Live" };
}

function noPoints(workers) {
  return workers.some((worker) => worker.input.passedOver)
    ? { title: "Every record is passed over", text: "Check the values of where and features." }
    : { title: "No points yet", text: "A model appears with its first valid point." };
}

/** In place of a page, while there is no model to show. */
function emptyPage(status) {
  const { title, text } = failureIn(status) ?? noPoints(status.workers ?? []);
  return [element("h1", title), element("p", text)];
}

/** `error` is why the page could not be brought up to date, and `asOf` is when it last was. */
function showStatus({ status, error, asOf }, live) {
  const notices = status ? noticesOf(status) : [];
  if (error && live && !notices.some((notice) => notice.title)) {
    notices.unshift(failure("Not updating", error));
  }
  const clock = asOf?.toLocaleTimeString("en-GB");
  if (error && live && asOf) notices[0].text += ` What is shown is from ${clock}.`;
  const { level = "", title = "" } = live
    ? (notices.find((notice) => notice.title) ?? pulse(status.workers))
    : {};
  const badge = withProperties(document.getElementById("status"), { className: level });
  patchChildren(badge, [new Text(level === "live" ? `${title}, as of ${clock}` : title)]);
  const lines = notices.map((notice) => element(`p.${notice.level}`, notice.text));
  patchChildren(document.getElementById("notices"), lines);
  const header = document.querySelector("header");
  header.classList.toggle("live", live);
  document.documentElement.style.setProperty("--header", `${live ? header.offsetHeight : 0}px`);
}
