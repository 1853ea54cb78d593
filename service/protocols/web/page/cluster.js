// The view of the whole cluster.
import { asPart, ask, keptFor } from "./api.js";
import { askForWaste, isSilent, needsAttention, processorsWithheld, wastefulNow } from "./attention.js";
import { clusterMap } from "./cluster_map.js";
import { h } from "./dom.js";
import { count, share } from "./format.js";
import { capacityTiles, meter, tile, trouble } from "./parts.js";
import { askForTotals, historyCard, periodIn, secondsToKeep, totalsCard } from "./past.js";

/**
 * @template Value
 * @typedef {import("./api.js").Part<Value>} Part
 */
/**
 * @typedef {import("./types.js").Nodes & {groups: import("./types.js").ClusterNode[], wasting: Part<import("./types.js").Jobs>,
 *   period: string, history: Part<import("./types.js").PastStatus[]>, totals: Part<Awaited<ReturnType<typeof askForTotals>>>}} Cluster
 */

/** @param {Cluster} data */
function nodesTile({ nodes, scheduler }) {
  /** @param {string | undefined} state */
  const inState = (state) => nodes.filter((node) => node.status.state === state).length;
  const silent = nodes.filter((node) => isSilent(node.status)).length;
  const withAgent = nodes.filter((node) => node.status.processorsBusy !== undefined).length;
  const measured = meter("measured", share(withAgent, nodes.length), count(withAgent));
  const areStatesKnown = scheduler?.reachable !== false && inState(undefined) < nodes.length;
  const facts = areStatesKnown
    ? [`${count(inState("Down"))} down`, `${count(inState("Draining"))} drained`]
    : ["states unknown"];
  if (areStatesKnown && inState("Unscheduled") > 0) facts.push(`${count(inState("Unscheduled"))} unscheduled`);
  const withheld = nodes.filter((node) => processorsWithheld(node.status) > 0).length;
  if (areStatesKnown && withheld > 0) facts.push(`${count(withheld)} reserved or closed`);
  facts.push(`${count(silent)} silent`);
  const up = count(areStatesKnown ? inState("Up") : undefined);
  return tile(
    "nodes",
    "Nodes",
    up,
    `up of ${count(nodes.length)}`,
    measured,
    h("div", { class: "soft" }, facts.join(" · ")),
  );
}

/** @type {import("./types.js").View<Cluster>} */
export const clusterView = {
  tab: "cluster",
  source: () => "cluster",
  title: () => "Cluster",
  pauseSeconds: ({ nodes }) => (nodes.length > 2000 ? 10 : 5),

  async load(query, earlier) {
    const period = periodIn(query);
    const past = earlier?.period === period ? earlier : undefined;
    const keep = secondsToKeep(past?.history);
    const askForHistory = async () =>
      (await ask("nodes", { compact: "all", status: "false", clusterHistory: period })).cluster.history;
    const [answer, compact, wasting, history, totals] = await Promise.all([
      ask("nodes"),
      ask("nodes", { compact: "all" }),
      asPart(askForWaste()),
      keptFor(past?.history, keep, askForHistory),
      keptFor(past?.totals, keep, () => askForTotals(period)),
    ]);
    return { ...answer, groups: compact.nodes, wasting, period, history, totals };
  },

  render(query, data, problem) {
    if (!data) return problem && trouble(problem);
    return [
      h("h1", { class: "unseen" }, "Cluster"),
      needsAttention(data, data.wasting),
      h("div", { class: "tiles" }, nodesTile(data), capacityTiles(data.cluster.status)),
      clusterMap(query, data, data.groups, wastefulNow(data, data.wasting)),
      historyCard(query, data.period, data.history, data.cluster.status),
      totalsCard(data.totals),
    ];
  },
};
