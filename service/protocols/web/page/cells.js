// How one node looks on the map. The amount is a shade, and each kind of trouble is a shape on top of it.

/**
 * An unknown value is undefined, and one that does not apply is null. `gpus` is the share that is allocated.
 * @typedef {{value?: number | null, state?: string, isSilent?: boolean, isIdle?: boolean, isWithheld?: boolean, gpus?: number, isDimmed?: boolean}} Cell
 */

/** @returns {Record<string, string>} */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  const names = ["empty", "full", "trouble", "on-trouble", "soft", "text", "accent", "line", "card", "gpu", "gpu-free"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function penFor(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

// These are in a square of side 1.
const shapes = {
  whole: new Path2D("M0 0h1v1H0z"),
  frame: new Path2D("M.04 .04h.92v.92H.04z"),
  speck: new Path2D("M.42 .42h.16v.16H.42z"),
  dash: new Path2D("M.25 .5H.75"),
  bars: new Path2D("M.33 .12V.68M.67 .12V.68"),
  cross: new Path2D("M.18 .18L.82 .82M.18 .82L.82 .18"),
  stroke: new Path2D("M.15 .85L.85 .15"),
  corner: new Path2D("M0 0h.7L0 .7z"),
  dot: new Path2D("M.24 .48a.26 .26 0 1 0 .52 0a.26 .26 0 1 0 -.52 0"),
};

/**
 * @param {CanvasRenderingContext2D} pen @param {Record<string, string>} colours @param {Cell} cell
 * @param {number} x @param {number} y @param {number} size
 */
export function drawCell(pen, colours, cell, x, y, size) {
  const strength = cell.isDimmed ? 0.15 : 1;
  /** @param {Path2D} shape @param {string} colour */
  function fill(shape, colour, amount = 1) {
    [pen.fillStyle, pen.globalAlpha] = [colours[colour], strength * amount];
    pen.fill(shape);
  }
  /** @param {Path2D} shape @param {string} colour @param {number} width */
  function stroke(shape, colour, width) {
    [pen.strokeStyle, pen.globalAlpha, pen.lineWidth] = [colours[colour], strength, width];
    pen.stroke(shape);
  }
  pen.save();
  pen.transform(size, 0, 0, size, x, y);

  if (cell.state === "Down") {
    fill(shapes.whole, "on-trouble");
    stroke(shapes.cross, "trouble", 0.14);
  } else if (cell.state === "Unscheduled" && cell.value === undefined) {
    fill(shapes.whole, "soft");
  } else if (cell.value === null) {
    fill(shapes.speck, "soft");
  } else if (cell.value === undefined) {
    stroke(shapes.frame, "soft", 0.08);
  } else {
    fill(shapes.whole, "empty");
    fill(shapes.whole, "full", cell.value);
  }
  if (cell.gpus !== undefined && cell.state !== "Down") {
    fill(new Path2D("M0 .7h1v.3H0z"), "card");
    fill(new Path2D("M0 .76h1V1H0z"), "gpu-free");
    fill(new Path2D(`M0 .76h${cell.gpus}V1H0z`), "gpu");
  }
  if (cell.state === "Unscheduled") {
    stroke(shapes.dash, "soft", 0.32);
    stroke(shapes.dash, "card", 0.16);
  }
  if (cell.isWithheld) {
    stroke(shapes.bars, "card", 0.3);
    stroke(shapes.bars, "text", 0.16);
  }
  if (cell.state === "Draining") fill(shapes.corner, "trouble");
  if (cell.isSilent && cell.state !== "Down") {
    stroke(shapes.stroke, "on-trouble", 0.34);
    stroke(shapes.stroke, "trouble", 0.2);
  }
  if (cell.isIdle) {
    stroke(shapes.dot, "on-trouble", 0.12);
    fill(shapes.dot, "trouble");
  }
  pen.restore();
}
