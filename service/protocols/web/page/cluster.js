import { ask } from "./api.js";
import { drawCell, heatMap, palette, penFor } from "./heat_map.js";
import { address, capacityTiles, count, hardware, make, meter, share, tile } from "./parts.js";

/** @typedef {import("./api.js").ClusterNode} ClusterNode */

/** @type {Record<string, {label: string, value: (node: ClusterNode) => number | undefined}>} */
const colourings = {
  allocation: { label: "Allocated", value: ({ status }) => share(status.processorsAllocated, status.processorsConfigured) },
  use: { label: "Really busy", value: ({ status }) => status.processorUtilization },
  memory: { label: "Memory used", value: ({ status }) => share(status.memoryUsed, status.memoryConfigured) },
};

/** @param {string} label @param {{state?: string, stale?: boolean}} status @param {number} [value] */
function key(label, status, value) {
  const canvas = make("canvas", { "aria-hidden": "true" });
  drawCell(penFor(canvas, 14, 14), palette(), status, value, 0, 0, 14);
  return make("span", { class: "key" }, canvas, label);
}

/** @param {string} chosen */
function toolbar(chosen) {
  const choices = Object.entries(colourings).map(([colour, { label }]) =>
    make("a", { id: `colour-${colour}`, href: address({ colour }), ...(colour === chosen && { "aria-current": "true" }) }, label));
  return make("div", { class: "toolbar" },
    make("div", { class: "choices", role: "group", "aria-label": "Colour by" }, ...choices),
    make("span", { class: "key" }, "0%", make("span", { class: "ramp" }), "100%"),
    key("down", { state: "Down" }), key("stale", { stale: true }), key("draining", { state: "Draining" }, 0), key("not known", {}));
}

/** @param {ClusterNode[]} nodes @param {number | undefined} measured */
function nodesTile(nodes, measured) {
  /** @param {(status: import("./api.js").Status) => unknown} test */
  const among = (test) => nodes.filter((node) => test(node.status)).length;
  const trouble = `${among((one) => one.state === "Down")} down · ${among((one) => one.state === "Draining")} draining · ${among((one) => one.stale)} stale`;
  return tile("Nodes", count(among((one) => one.state === "Up")), `up of ${count(nodes.length)}`,
    meter("measured", share(measured, nodes.length), count(measured)), make("div", { class: "soft" }, trouble));
}

/** @param {URLSearchParams} query @returns {Promise<import("./api.js").View>} */
export async function clusterView(query) {
  const [answer, compact] = await Promise.all([ask("nodes", {}), ask("nodes", { compact: "all" })]);
  const colour = Object.keys(colourings).find((name) => name === query.get("colour")) ?? "allocation";
  const byName = new Map(answer.nodes.map((node) => [node.name, node]));
  const pitch = Math.max(8, Math.min(28, Math.floor(Math.sqrt(400000 / answer.nodes.length))));
  const largestFirst = compact.nodes.sort((a, b) => (b.nodeCount ?? 0) - (a.nodeCount ?? 0));
  const groups = largestFirst.flatMap((group) => {
    const members = group.name.split(",").flatMap((name) => byName.get(name) ?? []);
    const hostlist = group.hostlist ?? "";
    const facts = `${count(members.length)} × (${hardware(group)})`;
    const available = make("small", {}, `${count(group.status.processorsAvailable)} available`);
    const title = make("h2", {}, hostlist.length > 90 ? `${hostlist.slice(0, 90)}…` : hostlist, available);
    const size = members.length > 8 ? "card wide" : "card";
    return members.length ? make("section", { class: size }, title, make("p", { class: "soft" }, facts), heatMap(members, colourings[colour].value, pitch)) : [];
  });
  const status = answer.cluster.status;
  const tiles = make("div", { class: "tiles" }, nodesTile(answer.nodes, status.nodesMeasured), ...capacityTiles(status));
  return { answer, content: [tiles, toolbar(colour), make("div", { class: "groups" }, ...groups)] };
}
