// What needs attention: jobs that waste what they hold, and nodes in trouble.
import { ask } from "./api.js";
import { h } from "./dom.js";
import { count, counted, date, percent } from "./format.js";
import { expandHostlist } from "./hostlist.js";
import { address } from "./navigation.js";
import { card, gpusOf, jobLink, nodeLink, nodeLinks, note } from "./parts.js";

/**
 * @typedef {import("./types.js").Status} Status
 * @typedef {import("./types.js").Job} Job
 * @typedef {import("./dom.js").Child} Child
 */

const wastefulJobs = { wasting: "processors,gpu", state: "Running" };

/** @param {Record<string, string>} more @returns {Promise<import("./types.js").Jobs>} */
export const askForWaste = (more = {}) => ask("activities", { ...wastefulJobs, limit: "5000", ...more });

/**
 * While Slurm is away, a job that has ended looks like one that does nothing.
 * @param {import("./types.js").ServiceState} state @param {import("./api.js").Part<import("./types.js").Jobs>} wasting
 */
export const wastefulNow = ({ scheduler }, wasting) =>
  scheduler?.reachable === false ? [] : (wasting.value?.activities ?? []);

/**
 * The service decides what is odd about a node.
 * @param {Status} status @param {string} kind
 */
const isOdd = (status, kind) => Boolean(status.odd?.includes(kind));

/** @param {Status} status */
export const isSilent = (status) => isOdd(status, "silent");

/** @param {Status} status */
export function idleness(status) {
  const found = [];
  if (isOdd(status, "idle-processors"))
    found.push(`${count(status.processorsBusy)} of ${counted(status.processorsAllocated, "allocated processor")} busy`);
  if (isOdd(status, "idle-gpu"))
    found.push(gpusOf(status).allocated === 1 ? "its allocated GPU is idle" : "an allocated GPU is idle");
  return found.join("; ");
}

/** @param {Status} status */
export const unallocatedLoad = (status) =>
  isOdd(status, "unallocated-load") &&
  `${counted(status.processorsBusy, "processor")} busy, ${count(status.processorsAllocated)} allocated`;

/**
 * The processors of a node that is up which no job has, and which the reader cannot get either.
 * @param {Status} status
 */
export function processorsWithheld({ state, processorsConfigured, processorsAllocated = 0, processorsAvailable }) {
  if (state !== "Up" || processorsConfigured === undefined || processorsAvailable === undefined) return 0;
  return Math.max(0, processorsConfigured - processorsAllocated - processorsAvailable);
}

/** @param {Status} status */
export function reasonOf(status) {
  if (!status.reason) return "";
  return status.reasonSince
    ? `${status.reason} (${status.reasonBy}, since ${date(status.reasonSince)})`
    : status.reason;
}

/** @param {Status} status */
export const silenceOf = (status) =>
  status.sampledAt ? `silent since ${date(status.sampledAt)}` : "has not reported since the service started";

/** @param {Job} job */
export function wasteOf({ waste }) {
  const found = [];
  if (waste?.kinds.includes("processors")) {
    found.push(`uses ${count(waste.usedProcessors)} of ${counted(waste.requestedProcessors, "processor")}`);
  }
  if (waste?.kinds.includes("gpu")) {
    const gpus = counted(waste.requestedGpus, "GPU");
    found.push(
      waste.idleGpus
        ? `leaves ${count(waste.idleGpus)} of ${gpus} idle`
        : `keeps ${gpus} ${percent(waste.gpuUtilization)} busy`,
    );
  }
  if (waste?.kinds.includes("memory")) found.push("asked for too much memory");
  return found.join("; ");
}

/** @param {Job[]} jobs @returns {Map<string, Job[]>} */
export function byNode(jobs) {
  const found = new Map();
  for (const job of jobs) {
    for (const name of expandHostlist(job.nodes)) found.set(name, [...(found.get(name) ?? []), job]);
  }
  return found;
}

/**
 * The largest waste first. An array's elements count together, and its worst stands for them.
 * @param {Job[]} jobs
 */
function wasteItems(jobs) {
  /** @type {Map<number, {worst: Job, size: number, members: number}>} */
  const groups = new Map();
  for (const job of [...jobs].sort((a, b) => (b.waste?.size ?? 0) - (a.waste?.size ?? 0))) {
    const group = groups.get(job.arrayId ?? job.id) ?? { worst: job, size: 0, members: 0 };
    group.size += job.waste?.size ?? 0;
    group.members += 1;
    groups.set(job.arrayId ?? job.id, group);
  }
  return [...groups]
    .sort(([, a], [, b]) => b.size - a.size)
    .map(([id, { worst, members }]) => {
      const others = members > 1 && [", like ", jobLink(id, `${count(members - 1)} more of its array`)];
      const name = jobLink(worst.id, `${worst.id} ${worst.name ?? ""}`);
      return h(
        "li",
        { key: String(id) },
        name,
        ` (${worst.userName}) ${wasteOf(worst)} on `,
        nodeLinks(worst.nodes, 2),
        others,
      );
    });
}

/** @param {string} id @param {string} title @param {Child[]} items @param {Child} [more] */
function group(id, title, items, more) {
  const [shown, most] = [5, 300];
  if (items.length === 0) return false;
  const beyond = items.length > most && note(`The map marks ${count(items.length - most)} more.`);
  const rest =
    items.length > shown &&
    h(
      "details",
      { id: `more-${id}` },
      h("summary", {}, `${count(items.length - shown)} more`),
      h("ul", {}, items.slice(shown, most)),
      beyond,
    );
  return h(
    "div",
    { id: `attention-${id}` },
    h("h3", {}, title, " ", h("span", { class: "badge Failed" }, count(items.length))),
    h("ul", {}, items.slice(0, shown)),
    rest,
    more,
  );
}

/**
 * What could not be judged is said, so that a short list is not taken for good news.
 * @param {import("./types.js").Nodes} answer @param {import("./api.js").Part<import("./types.js").Jobs>} wasting
 */
function blindSpots({ nodes, scheduler }, wasting) {
  const unmeasured = nodes.filter(
    ({ status }) => status.processorsBusy === undefined && !status.stale && status.state !== "Down",
  );
  const awaited = nodes.filter(({ status }) => status.stale && !isSilent(status) && status.state !== "Down");
  return [
    wasting.problem && `It is not known which jobs waste: ${wasting.problem}.`,
    wasting.value?.nextCursor && `Only the oldest ${count(wasting.value.activities.length)} wasteful jobs are counted.`,
    scheduler?.reachable === false &&
      "Slurm is not answering, so it is not known what is idle or wasted, or which nodes are down or drained now.",
    awaited.length > 0 &&
      `The service has just started, and awaits the first report of ${counted(awaited.length, "node")}.`,
    unmeasured.length > 0 && `No agent measures ${counted(unmeasured.length, "node")}, so waste there is not seen.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {import("./types.js").Nodes} answer @param {import("./api.js").Part<import("./types.js").Jobs>} wasting */
export function needsAttention(answer, wasting) {
  /** @param {(status: Status) => string | false} describe */
  const nodeItems = (describe) =>
    answer.nodes.flatMap(({ name, status }) => {
      const text = describe(status);
      return text ? h("li", { key: name }, nodeLink(name), ` ${text}`) : [];
    });
  const asList = h(
    "a",
    { class: "soft", href: address({ view: "activities", ...wastefulJobs }) },
    "Show these in the job list",
  );
  const groups = [
    group("waste", "Wasteful jobs", wasteItems(wastefulNow(answer, wasting)), asList),
    group("idle", "Allocated but idle", nodeItems(idleness)),
    group("unallocated", "Busy but unallocated", nodeItems(unallocatedLoad)),
    group(
      "silent",
      "Silent",
      nodeItems((one) => isSilent(one) && silenceOf(one)),
    ),
    group(
      "drained",
      "Drained",
      nodeItems((one) => one.state === "Draining" && (reasonOf(one) || "with no reason given")),
    ),
    group(
      "down",
      "Down",
      nodeItems((one) => one.state === "Down" && (reasonOf(one) || "with no reason given")),
    ),
  ].filter(Boolean);
  const unseen = blindSpots(answer, wasting);
  const allWell = h("p", {}, unseen ? "Nothing was found." : "Nothing needs attention.");
  return card(
    "attention",
    "Needs attention",
    groups.length > 0 ? h("div", { class: "attention" }, groups) : allWell,
    unseen && note(unseen),
  );
}
