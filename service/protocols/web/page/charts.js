// Lines over time, drawn by Chart.js. A value that is not known is a gap in its line.
import { palette } from "./cells.js";
import { h } from "./dom.js";
import { exactDate } from "./format.js";

/** @type {any} */
const Chart = /** @type {any} */ (window).Chart;

/**
 * A promise is what was requested or allocated. It is dashed, so that no line is told by its colour alone.
 * @template Point
 * @typedef {{label: string, isPromise?: boolean, value: (point: Point) => number | undefined,
 *   remark?: (point: Point) => string | false}} Line
 */
/**
 * @template Point
 * @typedef {{title: string, lines: Line<Point>[], format: (value: number) => string, top?: number, isBytes?: boolean}} Plot
 */

const minute = 60000;
const tickSteps = [1 / 12, 0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440, 2880, 10080].map(
  (minutes) => minutes * minute,
);

/**
 * Ticks fall on round times of the reader's zone.
 * @param {number} first @param {number} last
 */
function timeAxis(first, last) {
  const step = tickSteps.find((one) => (last - first) / one <= 5) ?? 30 * 1440 * minute;
  const zone = new Date(last).getTimezoneOffset() * minute;
  /** @type {{value: number}[]} */
  const ticks = [];
  for (let value = Math.ceil((first - zone) / step) * step + zone; value <= last; value += step) ticks.push({ value });
  /** @type {Intl.DateTimeFormatOptions} */
  let parts = { hour: "2-digit", minute: "2-digit", second: step < minute ? "2-digit" : undefined };
  if (step >= 720 * minute)
    parts = { month: "short", day: "numeric", hour: step < 1440 * minute ? "2-digit" : undefined };
  return {
    type: "linear",
    min: first,
    max: last,
    afterBuildTicks: (/** @type {{ticks: object[]}} */ axis) => (axis.ticks = ticks),
    ticks: {
      maxRotation: 0,
      autoSkipPadding: 14,
      callback: (/** @type {number} */ value) => new Date(value).toLocaleString([], parts),
    },
    grid: { display: false },
  };
}

/** @template {{at: string}} Point @param {Plot<Point>} plot @param {Point[]} points @param {Record<string, string>} colours */
function datasetsOf(plot, points, colours) {
  return plot.lines.map((line) => {
    const data = points.map((point) => ({ x: Date.parse(point.at), y: line.value(point) ?? null }));
    /**
     * A point between two gaps has no line to show it.
     * @param {{dataIndex: number}} context
     */
    const pointRadius = ({ dataIndex }) =>
      (data[dataIndex - 1]?.y ?? data[dataIndex + 1]?.y ?? null) === null ? 3 : 0;
    const colour = line.isPromise ? colours.soft : colours.accent;
    const look = line.isPromise ? { borderDash: [5, 4], stepped: true } : { fill: "origin" };
    return {
      label: line.label,
      data,
      pointRadius,
      borderWidth: 2,
      borderColor: colour,
      backgroundColor: `${colour}26`,
      ...look,
    };
  });
}

/**
 * What each canvas shows, so that a refresh which brings nothing new leaves it alone.
 * @type {WeakMap<Element, string>}
 */
const drawn = new WeakMap();

/** @template {{at: string}} Point @param {HTMLCanvasElement} canvas @param {Plot<Point>} plot @param {Point[]} points */
function draw(canvas, plot, points) {
  const colours = palette();
  const datasets = datasetsOf(plot, points, colours);
  const content = JSON.stringify(datasets);
  if (drawn.get(canvas) === content) return;
  drawn.set(canvas, content);

  const highest = Math.max(plot.top ?? 0, ...datasets.flatMap((one) => one.data.map((point) => point.y ?? 0)));
  const stepSize = plot.isBytes ? 2 ** Math.ceil(Math.log2(Math.max(1, highest / 4))) : undefined;
  const tooltip = {
    title: (/** @type {any[]} */ items) => exactDate(items[0].parsed.x),
    /** @param {any} item */
    label(item) {
      const value = item.raw.y === null ? "unknown" : plot.format(item.raw.y);
      const remark = plot.lines[item.datasetIndex].remark?.(points[item.dataIndex]);
      return `${item.dataset.label}: ${value}${remark ? `, ${remark}` : ""}`;
    },
  };
  Chart.defaults.color = colours.soft;
  const options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    plugins: { legend: { align: "end", labels: { boxWidth: 18, boxHeight: 9 } }, tooltip: { callbacks: tooltip } },
    scales: {
      x: timeAxis(Date.parse(points[0].at), Date.parse(points[points.length - 1].at)),
      y: {
        min: 0,
        suggestedMax: plot.top,
        grid: { color: colours.line },
        ticks: { stepSize, maxTicksLimit: 6, callback: plot.format },
      },
    },
  };
  const known = Chart.getChart(canvas);
  if (!known) {
    new Chart(canvas, { type: "line", data: { datasets }, options });
    return;
  }
  datasets.forEach((dataset, index) => Object.assign(known.data.datasets[index], dataset));
  known.options = options;
  known.update();
}

/**
 * Those of the plots that have anything to show.
 * @template {{at: string}} Point @param {Plot<Point>[]} plots @param {Point[]} points
 */
export function charts(plots, points) {
  const figures = plots.flatMap((plot) => {
    const peaks = plot.lines.flatMap((line) => {
      const values = points.flatMap((point) => line.value(point) ?? []);
      return values.length > 0 ? `${line.label} at most ${plot.format(Math.max(...values))}` : [];
    });
    if (peaks.length === 0) return [];
    const label = `${plot.title} over time: ${peaks.join(", ")}`;
    const canvas = h("canvas", { role: "img", "aria-label": label, draw: (element) => draw(element, plot, points) });
    return h("figure", { key: plot.title }, h("figcaption", {}, plot.title), h("div", { class: "chart" }, canvas));
  });
  return figures.length > 0 && h("div", { class: "charts" }, figures);
}

/** Chart.js holds on to every chart until it is told to let go. */
export function dropRemovedCharts() {
  for (const chart of Object.values(Chart.instances)) {
    if (!chart.canvas.isConnected) chart.destroy();
  }
}
