// The view of one node.
import { asPart, ask, keptFor, Refusal } from "./api.js";
import { askForWaste, idleness, isSilent, reasonOf, silenceOf } from "./attention.js";
import { h } from "./dom.js";
import { count, exactDate, percent } from "./format.js";
import { jobTable } from "./job_table.js";
import { address } from "./navigation.js";
import { badge, capacityTiles, card, hardware, meter, note, trouble } from "./parts.js";
import { historyCard, periodIn, secondsToKeep } from "./past.js";

/**
 * @typedef {import("./types.js").Nodes & {running: import("./types.js").Job[], period: string,
 *   history: import("./api.js").Part<import("./types.js").PastStatus[]>}} OneNode
 */

/** @param {import("./types.js").Status} status */
function processorsCard(status) {
  const bars = (status.processors ?? []).map((one) =>
    meter(String(one.number), one.utilization, percent(one.utilization)),
  );
  let text = "No agent measures this node's processors.";
  if (status.stale) text = `This node ${status.sampledAt ? "has been " : ""}${silenceOf(status)}.`;
  if (bars.length > 0 && status.sampledAt) {
    text = `Measured ${exactDate(status.sampledAt)}. Five-minute load average ${count(status.loadAverage)}.`;
  }
  return card("each-processor", "Each processor", note(text), h("div", { class: "processors" }, bars));
}

/** @type {import("./types.js").View<OneNode>} */
export const nodeView = {
  tab: "cluster",
  source: (query) => `node ${query.get("name")}`,
  title: (query) => query.get("name") ?? "",

  async load(query, earlier) {
    const name = query.get("name") ?? "";
    const period = periodIn(query);
    const past = earlier?.period === period ? earlier.history : undefined;
    const askForHistory = async () => (await ask("nodes", { name, history: period })).nodes[0]?.history;
    const [answer, running, wasting, history] = await Promise.all([
      ask("nodes", { name, perProcessor: "true" }),
      ask("activities", { onNode: name, state: "Running", newestFirst: "true", limit: "2000" }),
      asPart(askForWaste({ onNode: name })),
      keptFor(past, secondsToKeep(past), askForHistory),
    ]);
    if (answer.nodes.length !== 1) throw new Refusal(`There is no node ${name}.`);
    const wasteful = new Map(wasting.value?.activities.map((job) => [job.id, job]));
    const jobs = /** @type {import("./types.js").Job[]} */ (running.activities).map(
      (job) => wasteful.get(job.id) ?? job,
    );
    return { ...answer, running: jobs, period, history };
  },

  render(query, data, problem) {
    if (!data) return problem && trouble(problem);
    const node = data.nodes[0];
    const { name, status } = node;
    const idle = idleness(status);
    const allThatRan = h(
      "a",
      { id: "all-jobs", href: address({ view: "activities", onNode: name }) },
      "All that ran here",
    );
    return [
      h("h1", {}, name, " ", badge(status.state ?? "unknown"), isSilent(status, data.awaitsReports) && badge("silent")),
      note(hardware(node)),
      status.reason && h("p", { id: "reason", class: "problem" }, reasonOf(status)),
      idle && h("p", { id: "idle", class: "problem" }, `Allocated but idle: ${idle}.`),
      status.state === "Unscheduled" && h("p", {}, "This node reports to besd, but is given no jobs."),
      h("div", { class: "tiles" }, capacityTiles(status)),
      card("running", "Running here", jobTable("running-jobs", data.running), h("p", {}, allThatRan)),
      historyCard(query, data.period, data.history, status),
      processorsCard(status),
    ];
  },
};
