// One group of nodes as cells on a canvas, which stays quick where 10,000 elements would not.
import { address, count, make } from "./parts.js";

/** @typedef {import("./api.js").ClusterNode} ClusterNode */

/** @returns {Record<string, string>} */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(["empty", "full", "trouble", "on-trouble", "soft", "text"].map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

/**
 * Down is a cross, stale a stroke, draining a corner, and an unknown value an empty frame.
 * @param {CanvasRenderingContext2D} pen @param {Record<string, string>} colours
 * @param {{state?: string, stale?: boolean}} status @param {number | undefined} value
 * @param {number} x @param {number} y @param {number} size
 */
export function drawCell(pen, colours, status, value, x, y, size) {
  const down = status.state === "Down";
  pen.lineWidth = Math.max(1.3, size / 9);
  if (down || status.stale) {
    pen.fillStyle = colours[down ? "on-trouble" : "trouble"];
    pen.strokeStyle = colours[down ? "trouble" : "on-trouble"];
    pen.fillRect(x, y, size, size);
    const [near, far] = [size * 0.15, size * 0.85];
    const second = down ? `M${x + near} ${y + near}L${x + far} ${y + far}` : "";
    pen.stroke(new Path2D(`M${x + near} ${y + far}L${x + far} ${y + near}${second}`));
  } else if (value === undefined) {
    pen.lineWidth = 1;
    pen.strokeStyle = colours.soft;
    pen.strokeRect(x + 0.5, y + 0.5, size - 1, size - 1);
  } else {
    for (const [colour, strength] of /** @type {[string, number][]} */ ([[colours.empty, 1], [colours.full, value]])) {
      pen.fillStyle = colour;
      pen.globalAlpha = strength;
      pen.fillRect(x, y, size, size);
    }
    pen.globalAlpha = 1;
  }
  if (status.state === "Draining") {
    pen.fillStyle = colours.trouble;
    pen.fill(new Path2D(`M${x} ${y}h${size * 0.75}L${x} ${y + size * 0.75}z`));
  }
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function penFor(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/** @param {ClusterNode} node */
function describe({ name, status }) {
  const state = `${status.state ?? "state unknown"}${status.stale ? ", stale" : ""}`;
  return `${name}: ${state}; processors allocated ${count(status.processorsAllocated)}, busy ${count(status.processorsBusy)}`;
}

/** Which cell of each map the keyboard is on. It outlasts a refresh. @type {Map<string, number>} */
const cursors = new Map();

/**
 * @param {ClusterNode[]} nodes @param {(node: ClusterNode) => number | undefined} valueOf @param {number} pitch
 */
export function heatMap(nodes, valueOf, pitch) {
  const id = `map-${nodes[0].name}`;
  const canvas = make("canvas", { id, tabindex: "0", role: "application", "aria-label": `${nodes.length} nodes. Arrow keys move, Enter opens.` });
  const link = make("a", { tabindex: "-1" });
  const holder = make("div", {}, canvas, make("p", { class: "soft readout", "aria-live": "polite" }, link));
  const size = pitch - Math.ceil(pitch / 12);
  let columns = 0;

  /** @param {number} index */
  const corner = (index) => /** @type {const} */ ([(index % columns) * pitch, Math.floor(index / columns) * pitch]);
  /** @param {number} index */
  function point(index) {
    link.textContent = nodes[index] ? describe(nodes[index]) : "";
    if (nodes[index]) link.href = address({ view: "node", name: nodes[index].name });
    return nodes[index] !== undefined;
  }
  function draw() {
    columns = Math.max(1, Math.floor(holder.clientWidth / pitch));
    const pen = penFor(canvas, columns * pitch, Math.ceil(nodes.length / columns) * pitch);
    const colours = palette();
    nodes.forEach((node, index) => drawCell(pen, colours, node.status, valueOf(node), ...corner(index), size));
    if (document.activeElement !== canvas) return;
    const cursor = Math.min(cursors.get(id) ?? 0, nodes.length - 1);
    [pen.lineWidth, pen.strokeStyle] = [3, colours.text];
    pen.strokeRect(...corner(cursor), size, size);
    point(cursor);
  }
  /** @param {MouseEvent} event */
  const pointAt = (event) => point(Math.floor(event.offsetY / pitch) * columns + Math.floor(event.offsetX / pitch));

  canvas.onmousemove = pointAt;
  canvas.onclick = (event) => void (pointAt(event) && link.click());
  canvas.onfocus = canvas.onblur = draw;
  canvas.onkeydown = (event) => {
    if (event.key === "Enter") link.click();
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -Infinity, End: Infinity }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    cursors.set(id, Math.max(0, Math.min(nodes.length - 1, (cursors.get(id) ?? 0) + step)));
    draw();
  };
  new ResizeObserver(() => Math.floor(holder.clientWidth / pitch) !== columns && holder.isConnected && draw()).observe(holder);
  return holder;
}
