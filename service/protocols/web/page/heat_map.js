// One group of nodes as cells on a canvas, which stays quick where 10,000 elements would not.
import { drawCell, palette, penFor } from "./cells.js";
import { h, patch } from "./dom.js";
import { address, go } from "./navigation.js";

/** @typedef {import("./cells.js").Cell & {name: string, describe: () => string}} MapCell */

/**
 * The node that the keyboard is on, by the map's id. It outlasts the map, for Back.
 * @type {Map<string, string>}
 */
const cursors = new Map();
/** @type {WeakMap<Element, HeatMap>} */
const maps = new WeakMap();

/** @param {MapCell} cell */
const addressOf = (cell) => address({ view: "node", name: cell.name });

class HeatMap {
  /** @param {HTMLElement} holder @param {string} id */
  constructor(holder, id) {
    this.holder = holder;
    this.id = id;
    /** @type {MapCell[]} */
    this.cells = [];
    this.pitch = 0;
    this.columns = 0;
    // The node that the readout is about: the one last pointed at or moved to.
    this.described = "";
    new ResizeObserver(() => holder.isConnected && this.columnsThatFit() !== this.columns && this.draw()).observe(
      holder,
    );
  }

  columnsThatFit() {
    return Math.max(1, Math.floor(this.holder.clientWidth / this.pitch));
  }

  cursor() {
    return Math.max(
      0,
      this.cells.findIndex((cell) => cell.name === cursors.get(this.id)),
    );
  }

  /** @param {MouseEvent} event @returns {MapCell | undefined} */
  cellUnder(event) {
    const column = Math.min(this.columns - 1, Math.floor(event.offsetX / this.pitch));
    return this.cells[Math.floor(event.offsetY / this.pitch) * this.columns + column];
  }

  /** @param {MouseEvent} event */
  hover(event) {
    this.described = this.cellUnder(event)?.name ?? this.described;
    this.describe();
  }

  /** @param {MouseEvent} event */
  click(event) {
    const cell = this.cellUnder(event);
    if (!cell) return;
    cursors.set(this.id, cell.name);
    if (event.ctrlKey || event.metaKey) {
      open(addressOf(cell));
    } else {
      go(addressOf(cell));
    }
  }

  /** @param {number} step */
  move(step) {
    const index = Math.max(0, Math.min(this.cells.length - 1, this.cursor() + step));
    this.described = this.cells[index].name;
    cursors.set(this.id, this.described);
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === "Enter") go(addressOf(this.cells[this.cursor()]));
    const steps = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -this.columns,
      ArrowDown: this.columns,
      Home: -Infinity,
      End: Infinity,
    };
    const step = /** @type {Record<string, number>} */ (steps)[event.key];
    // With Alt, the arrows are the browser's Back and Forward.
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.move(step);
  }

  describe() {
    const cell = this.cells.find((one) => one.name === this.described);
    patch(
      this.holder,
      h("canvas", {
        id: this.id,
        tabindex: "0",
        role: "application",
        "aria-label": `${this.cells.length} nodes. Arrow keys move, Enter opens.`,
        onmousemove: (event) => this.hover(event),
        onclick: (event) => this.click(event),
        onkeydown: (event) => this.press(event),
        onfocus: () => this.move(0),
        // Not at once, since a canvas also loses the focus in the middle of being removed.
        onblur: () => queueMicrotask(() => this.holder.isConnected && this.draw()),
      }),
      h(
        "p",
        { class: "soft readout", "aria-live": "polite" },
        cell && h("a", { tabindex: "-1", href: addressOf(cell) }, cell.describe()),
      ),
    );
  }

  draw() {
    this.describe();
    const { cells, pitch } = this;
    const canvas = /** @type {HTMLCanvasElement} */ (this.holder.firstChild);
    const columns = (this.columns = this.columnsThatFit());
    const size = pitch - Math.ceil(pitch / 12);
    /** @param {number} index */
    const corner = (index) => /** @type {const} */ ([(index % columns) * pitch, Math.floor(index / columns) * pitch]);
    const pen = penFor(canvas, Math.min(columns, cells.length) * pitch, Math.ceil(cells.length / columns) * pitch);
    const colours = palette();
    cells.forEach((cell, index) => drawCell(pen, colours, cell, ...corner(index), size));
    if (document.activeElement !== canvas) return;
    [pen.lineWidth, pen.strokeStyle] = [3, colours.text];
    pen.strokeRect(...corner(this.cursor()), size, size);
  }
}

/** @param {MapCell[]} cells @param {number} pitch The distance between cells, in pixels. */
export function heatMap(cells, pitch) {
  const id = `map-${cells[0].name}`;
  /** @param {HTMLElement} holder */
  function draw(holder) {
    const map = maps.get(holder) ?? new HeatMap(holder, id);
    maps.set(holder, Object.assign(map, { cells, pitch }));
    map.draw();
  }
  return h("div", { key: id, draw });
}
