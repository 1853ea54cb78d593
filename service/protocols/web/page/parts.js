// The building blocks that several views share.
import { h } from "./dom.js";
import { bytes, count, counted, percent, resourceName, sentence, share } from "./format.js";
import { expandHostlist } from "./hostlist.js";
import { address, addressWith } from "./navigation.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} word */
export const badge = (word) => h("span", { key: "badge", class: `badge ${word}` }, word);

/** @param {Child[]} text */
export const note = (...text) => h("p", { class: "soft" }, text);

/** @param {string} text */
export const trouble = (text) => h("p", { class: "problem", role: "alert" }, sentence(text));

/** @param {string} id @param {Child} title @param {Child[]} content */
export const card = (id, title, ...content) => h("section", { id, class: "card" }, h("h2", {}, title), content);

/**
 * A part that is missing says why, so that it cannot pass for an empty one.
 * @template Value @param {import("./api.js").Part<Value>} part @param {(value: Value) => Child} render
 */
export function ifKnown(part, render) {
  if (part.value !== undefined) return render(part.value);
  return note(part.problem ? `This is not known: ${part.problem}` : "This is not known.");
}

/** @param {number} id @param {Child[]} text */
export const jobLink = (id, ...text) => h("a", { href: address({ view: "job", id: String(id) }) }, text);

/** @param {string} name */
export const nodeLink = (name) => h("a", { key: name, href: address({ view: "node", name }) }, name);

/** @param {Child[]} items @param {string} separator @returns {Child} */
export const joined = (items, separator) => items.map((item, index) => [index > 0 && separator, item]);

/**
 * Each node as a link. Past `most`, one link finds them all on the map.
 * @param {string | undefined} hostlist @param {number} most
 */
export function nodeLinks(hostlist, most) {
  const names = expandHostlist(hostlist);
  const rest =
    names.length > most && h("a", { href: address({ find: hostlist ?? "" }) }, `${count(names.length - most)} more`);
  return [joined(names.slice(0, most).map(nodeLink), ", "), rest && [" and ", rest]];
}

/**
 * Links that each set one parameter of the address.
 * @param {URLSearchParams} query @param {string} name @param {string} label @param {Record<string, {label: string}>} options
 * @param {string} chosen
 */
export function choices(query, name, label, options, chosen) {
  const links = Object.entries(options).map(([value, option]) => {
    const href = addressWith(query, { [name]: value });
    return h("a", { id: `${name}-${value}`, href, "aria-current": value === chosen && "true" }, option.label);
  });
  return h("div", { class: "choices", role: "group", "aria-label": label }, links);
}

/** @param {string} id @param {Child[]} headings @param {Child[][]} rows */
export function plainTable(id, headings, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((cells) =>
      h(
        "tr",
        {},
        cells.map((cell) => h("td", {}, cell)),
      ),
    ),
  );
  return h("div", { id, class: "scroll" }, h("table", { class: "plain" }, head, body));
}

/**
 * An unknown value has no bar, so that it cannot pass for zero.
 * @param {Child} label @param {number | undefined} fraction @param {string} value
 */
export function meter(label, fraction, value) {
  /**
   * The page's policy allows no style attribute.
   * @param {HTMLElement} fill
   */
  const draw = (fill) => (fill.style.width = percent(fraction));
  const bar = fraction === undefined ? h("span", { class: "no-bar" }) : h("div", { class: "bar" }, h("div", { draw }));
  return h("div", { class: "meter" }, h("span", {}, label), bar, h("span", {}, value));
}

/** @param {string} id @param {string} title @param {string} figure @param {string} unit @param {Child[]} rest */
export function tile(id, title, figure, unit, ...rest) {
  return card(id, title, h("p", { class: "figure" }, figure, h("small", {}, ` ${unit}`)), rest);
}

/**
 * Says what a measured sum covers, unless that is every node.
 * @param {string} figure @param {number | undefined} nodes @param {import("./types.js").Coverage | undefined} coverage @param {string} amount
 */
function coverageNote(figure, nodes, coverage, amount) {
  if (!coverage || !nodes || nodes === coverage.nodes) return false;
  return note(`“${figure}” covers only ${count(nodes)} of ${count(coverage.nodes)} nodes, with ${amount}.`);
}

/** @param {import("./types.js").ResourceTotals} devices */
function busyDevices(devices) {
  const { measured, configured, nodesMeasured, utilization, busy } = devices;
  const covered =
    measured !== configured &&
    `: ${count(measured)} of ${count(configured)} measured, in ${counted(nodesMeasured, "node")}`;
  return meter([resourceName(devices), covered], utilization, `${count(busy)} (${percent(utilization)})`);
}

/**
 * Promised against measured, for a node or the cluster.
 * @param {import("./types.js").Status} status
 */
export function capacityTiles(status) {
  const processors = status.processorsConfigured;
  const memory = status.memoryConfigured;
  const { coverage } = status;
  const devices = status.resources ?? [];
  const free = devices.map((one) =>
    meter(
      resourceName(one),
      share(one.available, one.configured),
      `${count(one.available)} of ${count(one.configured)}`,
    ),
  );
  const measured = devices.filter((one) => one.utilization !== undefined);
  const busy = measured.map(busyDevices);
  return [
    tile(
      "processors",
      "Processors",
      count(status.processorsAvailable),
      `available of ${count(processors)}`,
      meter("allocated", share(status.processorsAllocated, processors), count(status.processorsAllocated)),
      meter("busy", share(status.processorsBusy, coverage?.processors ?? processors), count(status.processorsBusy)),
      coverageNote("Busy", coverage?.processorNodes, coverage, counted(coverage?.processors, "processor")),
    ),
    tile(
      "memory",
      "Memory",
      bytes(status.memoryUnallocated),
      `unallocated of ${bytes(memory)}`,
      meter("allocated", share(status.memoryAllocated, memory), bytes(status.memoryAllocated)),
      meter("really free", share(status.memoryFree, coverage?.memoryBytes ?? memory), bytes(status.memoryFree)),
      coverageNote("Really free", coverage?.freeMemoryNodes, coverage, bytes(coverage?.memoryBytes)),
    ),
    free.length > 0 && card("devices-free", "Devices free", free),
    busy.length > 0 && card("devices-busy", "Devices busy", busy),
  ];
}

/** @param {import("./types.js").ClusterNode} node */
export function hardware(node) {
  const devices = node.resources.map((one) => `${one.count} × ${resourceName(one)}`);
  return [`${count(node.processors)} processors`, bytes(node.memoryBytes), ...devices, ...node.traits].join(" · ");
}

/**
 * The GPUs of all models together. `busy` is in whole GPUs, and counts only those that are measured.
 * @param {import("./types.js").Status} status
 */
export function gpusOf(status) {
  const models = (status.resources ?? []).filter((one) => one.kind === "gpu");
  /** @param {(one: import("./types.js").ResourceTotals) => number | undefined} valueOf */
  function sum(valueOf) {
    const known = models.flatMap((one) => valueOf(one) ?? []);
    return known.length > 0 ? known.reduce((total, value) => total + value) : undefined;
  }
  return {
    configured: sum((one) => one.configured),
    allocated: sum((one) => one.allocated),
    measured: sum((one) => one.measured),
    busy: sum((one) => one.busy),
  };
}
