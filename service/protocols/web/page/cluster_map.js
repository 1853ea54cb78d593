// The map of all nodes, with its choice of colouring, its search and its key.
import { byNode, idleness, isSilent, processorsWithheld, reasonOf, unallocatedLoad, wasteOf } from "./attention.js";
import { drawCell, palette, penFor } from "./cells.js";
import { h } from "./dom.js";
import { count, counted, resourceName, share } from "./format.js";
import { heatMap } from "./heat_map.js";
import { expandHostlist } from "./hostlist.js";
import { address, addressWith, go } from "./navigation.js";
import { choices, gpusOf, hardware, joined, nodeLink } from "./parts.js";

/**
 * @typedef {import("./types.js").ClusterNode} ClusterNode
 * @typedef {import("./types.js").Status} Status
 */

/** @param {Status} status @param {"allocated" | "busy"} figure */
function gpuShare(status, figure) {
  const gpus = gpusOf(status);
  return gpus.configured ? share(gpus[figure], gpus.configured) : null;
}

/** @type {Record<string, {label: string, value: (status: Status) => number | null | undefined}>} */
const colourings = {
  allocation: { label: "Allocated", value: (status) => share(status.processorsAllocated, status.processorsConfigured) },
  use: { label: "Really busy", value: (status) => status.processorUtilization },
  memory: { label: "Memory used", value: (status) => share(status.memoryUsed, status.memoryConfigured) },
  gpus: { label: "GPUs allocated", value: (status) => gpuShare(status, "allocated") },
  "gpu-use": { label: "GPUs busy", value: (status) => gpuShare(status, "busy") },
};

/** @param {string} label @param {import("./cells.js").Cell} cell */
function key(label, cell) {
  const draw = (/** @type {HTMLCanvasElement} */ canvas) => drawCell(penFor(canvas, 16, 16), palette(), cell, 0, 0, 16);
  return h("span", { class: "key" }, h("canvas", { "aria-hidden": "true", draw }), label);
}

/** @param {boolean} hasGpus */
function keys(hasGpus) {
  return h(
    "div",
    { key: "keys", class: "toolbar" },
    h("span", { class: "key" }, "0%", h("span", { class: "ramp" }), "100%"),
    hasGpus && key("GPUs allocated", { value: 0, gpus: 0.5 }),
    key("idle, wasted or unallocated use", { value: 1, isIdle: true }),
    key("silent", { value: 0, isSilent: true }),
    key("drained", { value: 0, state: "Draining" }),
    key("down", { state: "Down" }),
    key("reserved or closed", { value: 0, isWithheld: true }),
    key("unscheduled", { state: "Unscheduled" }),
    key("not known", {}),
  );
}

/**
 * What is wrong with a node, in the page's own words.
 * @param {Status} status @param {import("./types.js").Job[]} wasteful
 */
function remarksOn(status, wasteful) {
  const remarks = [
    isSilent(status) && "silent",
    processorsWithheld(status) > 0 && "reserved or closed",
    reasonOf(status),
    idleness(status) && "allocated but idle",
    unallocatedLoad(status) && "busy but unallocated",
    wasteful.length > 0 && `wasted: job ${wasteful[0].id} ${wasteOf(wasteful[0])}`,
  ];
  return remarks.flatMap((remark) => remark || []);
}

/**
 * By hostlist, or by part of anything that the page says of a node.
 * @param {ClusterNode[]} nodes @param {Map<string, import("./types.js").Job[]>} wasteOn @param {string} text
 */
function nodesFound(nodes, wasteOn, text) {
  const wanted = text.trim().toLowerCase();
  const named = new Set(expandHostlist(wanted.replace(/[\s,]+/g, ",")));
  return nodes.filter(({ name, status, traits, resources }) => {
    const facts = [
      name,
      status.state === "Draining" ? "draining drained" : status.state,
      ...remarksOn(status, wasteOn.get(name) ?? []),
      ...traits,
      // The page writes "2 × gpu a100", and Slurm "gpu:a100:2".
      ...resources.flatMap((one) => [
        `${one.count} × ${resourceName(one)}`,
        `${resourceName(one).replace(" ", ":")}:${one.count}`,
      ]),
    ];
    return named.has(name.toLowerCase()) || facts.some((fact) => fact?.toLowerCase().includes(wanted));
  });
}

/**
 * Enter opens the node, if only one is meant.
 * @param {URLSearchParams} query @param {ClusterNode[] | undefined} found
 */
function searchBox(query, found) {
  const text = query.get("find") ?? "";
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) =>
    go(addressWith(query, { find: event.target.value }), { isTyping: true });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const meant =
      found?.length === 1 ? found[0] : found?.find((node) => node.name.toLowerCase() === text.trim().toLowerCase());
    if (meant) go(address({ view: "node", name: meant.name }));
  }
  const placeholder = "Find a node: name, GPU, trait";
  return h(
    "form",
    { role: "search", onsubmit },
    h("input", {
      id: "find",
      type: "search",
      placeholder,
      "aria-label": "Find a node",
      autocomplete: "off",
      value: text,
      oninput,
    }),
  );
}

/** @param {ClusterNode[]} found */
function searchResult(found) {
  const most = 30;
  const links = joined(
    found.slice(0, most).map((node) => nodeLink(node.name)),
    ", ",
  );
  const result =
    found.length === 0
      ? "No node matches."
      : [`Found ${counted(found.length, "node")}: `, links, found.length > most && ", …"];
  return h("p", { id: "found", "aria-live": "polite" }, result);
}

/** @param {ClusterNode} node @param {import("./types.js").Job[]} wasteful */
function describe({ name, status }, wasteful) {
  const gpus = gpusOf(status);
  const facts = [
    status.state ?? "state unknown",
    ...remarksOn(status, wasteful),
    `processors allocated ${count(status.processorsAllocated)}, busy ${count(status.processorsBusy)}`,
    gpus.configured && `GPUs allocated ${count(gpus.allocated)} of ${gpus.configured}, busy ${count(gpus.busy)}`,
  ];
  return `${name}: ${facts.filter(Boolean).join("; ")}`;
}

/** @param {ClusterNode} group @param {import("./heat_map.js").MapCell[]} cells @param {number} pitch */
function groupCard(group, cells, pitch) {
  const hostlist = group.hostlist ?? "";
  const gpus = (group.status.resources ?? []).filter((one) => one.kind === "gpu");
  const free = gpus.map((one) => `${count(one.available)} of ${count(one.configured)} ${resourceName(one)}`);
  return h(
    "section",
    { key: cells[0].name, class: cells.length > 8 ? "card wide" : "card" },
    h("h3", {}, hostlist.length > 90 ? `${hostlist.slice(0, 90)}…` : hostlist),
    h(
      "p",
      { class: "soft" },
      `${count(cells.length)} × (${hardware(group)})`,
      h("br", {}),
      `Available: ${[`${count(group.status.processorsAvailable)} processors`, ...free].join(" · ")}`,
    ),
    heatMap(cells, pitch),
  );
}

/**
 * @param {URLSearchParams} query @param {import("./types.js").Nodes} answer
 * @param {ClusterNode[]} groups @param {import("./types.js").Job[]} wastefulJobs
 */
export function clusterMap(query, { nodes, cluster }, groups, wastefulJobs) {
  const hasGpus = Boolean(gpusOf(cluster.status).configured);
  const offered = Object.fromEntries(Object.entries(colourings).filter(([name]) => hasGpus || !name.startsWith("gpu")));
  const colour = Object.keys(offered).find((name) => name === query.get("colour")) ?? "allocation";
  const wasteOn = byNode(wastefulJobs);
  const found = query.get("find")?.trim() ? nodesFound(nodes, wasteOn, query.get("find") ?? "") : undefined;
  const foundSet = new Set(found ?? nodes);

  const cells = new Map(
    nodes.map((node) => {
      const { name, status } = node;
      const wasteful = wasteOn.get(name) ?? [];
      // Nothing can be allocated on an unscheduled node, which is not the same as its being free.
      const hasNoAllocation = status.state === "Unscheduled" && ["allocation", "gpus"].includes(colour);
      const showsGpus = !colour.startsWith("gpu") && status.state !== "Unscheduled";
      return [
        name,
        {
          name,
          state: status.state,
          value: hasNoAllocation ? undefined : colourings[colour].value(status),
          gpus: (showsGpus ? gpuShare(status, "allocated") : undefined) ?? undefined,
          isSilent: isSilent(status),
          isWithheld: processorsWithheld(status) > 0,
          isIdle: wasteful.length > 0 || Boolean(idleness(status) || unallocatedLoad(status)),
          isDimmed: !foundSet.has(node),
          describe: () => describe(node, wasteful),
        },
      ];
    }),
  );
  const pitch = Math.max(8, Math.min(28, Math.floor(Math.sqrt(400000 / nodes.length))));
  const largestFirst = [...groups].sort((a, b) => (b.nodeCount ?? 0) - (a.nodeCount ?? 0));
  const cards = largestFirst.map((group) => {
    const members = group.name.split(",").flatMap((name) => cells.get(name) ?? []);
    return members.length > 0 && groupCard(group, members, pitch);
  });
  return h(
    "section",
    { id: "map", "aria-label": "Map of the nodes" },
    h("div", { class: "toolbar" }, searchBox(query, found), choices(query, "colour", "Colour by", offered, colour)),
    found && searchResult(found),
    keys(hasGpus),
    h("div", { class: "groups" }, cards),
  );
}
