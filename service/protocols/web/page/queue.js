// The view of the partitions, and of the jobs that wait.
import { asPart, ask } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, counted, duration, wait } from "./format.js";
import { addSlurmIds, jobTable } from "./job_table.js";
import { address } from "./navigation.js";
import { badge, card, ifKnown, note, plainTable, trouble } from "./parts.js";

/**
 * @typedef {import("./types.js").Partition} Partition
 * @typedef {import("./types.js").Jobs & {partitions: import("./api.js").Part<Partition[]>}} Queue
 */

const mostListed = 100;
// A job that has staged in waits as Running, so the state alone does not tell.
const waitingJobs = { state: "Pending,Running", started: "false" };
const runningJobs = { state: "Running", started: "true" };

/** @param {Partition} partition */
function limitsOf({ maxSeconds, maxNodes, maxProcessorsPerNode, maxMemoryPerNode, maxMemoryPerProcessor }) {
  const limits = [
    maxSeconds && duration(maxSeconds),
    maxNodes && counted(maxNodes, "node"),
    maxProcessorsPerNode && `${counted(maxProcessorsPerNode, "processor")} on each node`,
    maxMemoryPerNode && `${bytes(maxMemoryPerNode)} on each node`,
    maxMemoryPerProcessor && `${bytes(maxMemoryPerProcessor)} for each processor`,
  ];
  return limits.filter(Boolean).join(", ") || "none";
}

/** @param {Partition} partition */
function partitionRow(partition) {
  const { name, state, open, isDefault, hostlist = "", nodeCount, processors, processorsAvailable } = partition;
  /** @param {number | undefined} jobs @param {Record<string, string>} terms */
  const jobsLink = (jobs, terms) =>
    jobs ? h("a", { href: address({ view: "activities", inPartition: name, ...terms }) }, count(jobs)) : count(jobs);
  return [
    [name, isDefault && h("span", { class: "soft" }, " (default)")],
    [badge(state), !open && " closed to you"],
    h("a", { href: address({ find: hostlist }) }, count(nodeCount)),
    `${count(processorsAvailable)} of ${count(processors)}`,
    jobsLink(partition.runningJobs, runningJobs),
    jobsLink(partition.waitingJobs, waitingJobs),
    wait(partition.longestWaitSeconds),
    wait(partition.medianWaitSeconds),
    wait(partition.p90WaitSeconds),
    limitsOf(partition),
  ];
}

/** @param {Partition[]} partitions */
function partitionTable(partitions) {
  if (partitions.length === 0) return note("This service has no partitions.");
  const headings = [
    "Partition",
    "State",
    "Nodes",
    "Processors available",
    "Running",
    "Waiting",
    "Oldest has waited",
    "Median wait",
    "90% within",
    "Limits",
  ];
  const isPrivate = partitions[0].waitingJobs === undefined;
  return [
    plainTable("partition-list", headings, partitions.map(partitionRow)),
    isPrivate
      ? note("You may list only your own jobs, so the queues are not shown.")
      : note(
          "“Waiting” counts each element of an array, and no held job. The median and the 90% are of the jobs that started in the last day.",
        ),
  ];
}

/** @type {import("./types.js").View<Queue>} */
export const queueView = {
  tab: "queue",
  source: () => "queue",
  title: () => "Queue",
  pauseSeconds: () => 10,

  async load() {
    const [waiting, partitions] = await Promise.all([
      ask("activities", { ...waitingJobs, foldArrays: "true", sort: "submitted", limit: String(mostListed) }),
      asPart(ask("partitions").then((answer) => answer.partitions)),
    ]);
    if (waiting.scheduler) await addSlurmIds(waiting.activities);
    return { ...waiting, partitions };
  },

  render(_query, data, problem) {
    if (!data) return problem && trouble(problem);
    const all = h("a", { href: address({ view: "activities", ...waitingJobs, sort: "submitted" }) }, "Show them all");
    return [
      h("h1", { class: "unseen" }, "Queue"),
      card("partitions", "Partitions", ifKnown(data.partitions, partitionTable)),
      card(
        "waiting",
        "Waiting jobs",
        data.activities.length > 0 &&
          note(
            "The oldest is first. That need not be the order in which they will start. An array is listed while any of its elements waits.",
          ),
        jobTable("waiting-list", data.activities),
        data.nextCursor && note(`These are the first ${mostListed}. `, all),
      ),
    ];
  },
};
