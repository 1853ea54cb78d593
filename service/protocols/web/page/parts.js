// Building blocks. Text only ever becomes text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {Record<string, string> | URLSearchParams} parameters */
export const address = (parameters) => `/?${new URLSearchParams(parameters)}`;

/** @param {number | undefined} value */
export const count = (value) => value?.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 }) ?? "unknown";

/** @param {number | undefined} value */
export function bytes(value) {
  if (value === undefined) return "unknown";
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(value) / 10)));
  return `${count(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 100) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} d`;
}

/** @param {number | undefined} part @param {number | undefined} whole */
export const share = (part, whole) => (part === undefined || !whole ? undefined : Math.min(1, part / whole));

/** @param {number | undefined} fraction */
export const percent = (fraction) => (fraction === undefined ? "unknown" : `${Math.round(100 * fraction)}%`);

/** @param {string} word */
export const badge = (word) => make("span", { class: `badge ${word}` }, word);

/** An unknown value has no bar, so that it cannot pass for zero.
 * @param {string} label @param {number | undefined} fraction @param {string} value */
export function meter(label, fraction, value) {
  const fill = make("div", {});
  fill.style.width = percent(fraction);
  const bar = fraction === undefined ? make("span", {}) : make("div", { class: "bar" }, fill);
  return make("div", { class: "meter" }, make("span", {}, label), bar, make("span", {}, value));
}

/** @param {string} title @param {string} figure @param {string} unit @param {(Node | string)[]} rest */
export function tile(title, figure, unit, ...rest) {
  return make("section", { class: "card" }, make("h2", {}, title), make("p", { class: "figure" }, figure, make("small", {}, ` ${unit}`)), ...rest);
}

/** @param {{kind: string, model?: string}} resource */
const resourceName = (resource) => `${resource.kind} ${resource.model ?? ""}`.trim();

/** Promised against measured, for a node or the cluster.
 * @param {import("./api.js").Status} status */
export function capacityTiles(status) {
  const processors = status.processorsConfigured;
  const memory = status.memoryConfigured;
  const tiles = [
    tile("Processors", count(status.processorsAvailable), `available of ${count(processors)}`,
      meter("allocated", share(status.processorsAllocated, processors), count(status.processorsAllocated)),
      meter("busy", share(status.processorsBusy, processors), count(status.processorsBusy))),
    tile("Memory", bytes(status.memoryUnallocated), `unallocated of ${bytes(memory)}`,
      meter("allocated", share(status.memoryAllocated, memory), bytes(status.memoryAllocated)),
      meter("really free", share(status.memoryFree, memory), bytes(status.memoryFree))),
  ];
  const devices = status.resources.map((one) =>
    meter(resourceName(one), share(one.available, one.configured), `${count(one.available)} of ${count(one.configured)}`));
  if (devices.length) tiles.push(make("section", { class: "card" }, make("h2", {}, "Devices free"), ...devices));
  const busy = status.resources.flatMap((one) =>
    one.utilization === undefined ? [] : [meter(resourceName(one), one.utilization, percent(one.utilization))]);
  if (busy.length) tiles.push(make("section", { class: "card", id: "devices-busy" }, make("h2", {}, "Devices busy"), ...busy));
  return tiles;
}

/** @param {import("./api.js").ClusterNode} node */
export function hardware(node) {
  const devices = node.resources.map((one) => `${one.count} × ${resourceName(one)}`);
  return [`${count(node.processors)} processors`, bytes(node.memoryBytes), ...devices, ...node.traits].join(" · ");
}
