import { activityTable } from "./activities.js";
import { ask, Refusal } from "./api.js";
import { address, badge, capacityTiles, count, hardware, make, meter, percent } from "./parts.js";

/** @param {URLSearchParams} query @returns {Promise<import("./api.js").View>} */
export async function nodeView(query) {
  const name = query.get("name") ?? "";
  const [answer, running] = await Promise.all([
    ask("nodes", { name, perProcessor: "true" }),
    ask("activities", { onNode: name, state: "Running", limit: "500" }),
  ]);
  if (answer.nodes.length === 0) throw new Refusal(`There is no node ${name}.`);
  const node = answer.nodes[0];
  const status = node.status;
  const bars = (status.processors ?? []).map((one) => meter(String(one.number), one.utilization, percent(one.utilization)));
  const when = status.sampledAt ? new Date(status.sampledAt).toLocaleString() : "";
  const silence = when ? `This node has been silent since ${when}.` : "This node has not reported since the service started.";
  const note = status.stale ? silence : bars.length ? `Measured ${when}. Five-minute load average ${count(status.loadAverage)}.` : "No agent measures this node's processors.";
  const history = make("a", { id: "history", href: address({ view: "activities", onNode: name }) }, "All that ran here");
  const signed = status.reasonSince ? ` (${status.reasonBy}, since ${new Date(status.reasonSince).toLocaleString()})` : "";
  const reason = status.reason ? [make("p", { id: "reason" }, status.reason + signed)] : [];
  const content = [
    make("h1", {}, node.name, badge(status.state ?? "unknown"), status.stale ? badge("stale") : ""),
    make("p", { class: "soft" }, hardware(node)),
    ...reason,
    make("div", { class: "tiles" }, ...capacityTiles(status)),
    make("section", { class: "card" }, make("h2", {}, "Each processor"), make("p", { class: "soft" }, note), make("div", { class: "processors" }, ...bars)),
    make("section", { class: "card" }, make("h2", {}, "Running here"), activityTable(running.activities), make("p", {}, history)),
  ];
  return { answer, content };
}
