// What a job requested, against what it used.
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { bytes, count, counted, duration, percent, sentence, share } from "./format.js";
import { meter, nodeLink, note, plainTable } from "./parts.js";

/** @typedef {import("./types.js").Figures} Figures */

/** @param {number | undefined} coverage */
const partly = (coverage) =>
  coverage !== undefined && coverage < 0.9 ? ` (measured for ${percent(coverage)} of the run)` : "";

/**
 * For a job that has not run, or whose use the reader may not see.
 * @param {Figures} job
 */
export function requestOf(job) {
  const parts = [
    job.requestedProcessors && counted(job.requestedProcessors, "processor"),
    job.requestedMemoryBytes && `${bytes(job.requestedMemoryBytes)} of memory`,
    job.requestedGpus && counted(job.requestedGpus, "GPU"),
    job.requestedSeconds && `at most ${duration(job.requestedSeconds)}`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** @param {Figures} use */
function meters(use) {
  const memory = use.requestedMemoryBytes
    ? `of ${bytes(use.requestedMemoryBytes)} requested`
    : "with no amount requested";
  const time = use.requestedSeconds ? `of ${duration(use.requestedSeconds)} requested` : "with no limit";
  const efficiency = use.processorEfficiency === undefined ? "" : `, ${percent(use.processorEfficiency)}`;
  const idleGpus = use.idleGpus ? `, ${count(use.idleGpus)} idle` : "";
  return h(
    "div",
    { class: "use" },
    meter(
      "Processors",
      use.processorEfficiency,
      `${count(use.usedProcessors)} used of ${count(use.requestedProcessors)} requested${efficiency}${partly(use.processorCoverage)}`,
    ),
    meter(
      "Memory",
      share(use.peakMemoryBytes, use.requestedMemoryBytes),
      `${bytes(use.peakMemoryBytes)} at the peak, ${memory}${partly(use.memoryCoverage)}`,
    ),
    Boolean(use.requestedGpus) &&
      meter(
        "GPUs",
        use.gpuUtilization,
        `${percent(use.gpuUtilization)} busy, of ${count(use.requestedGpus)} requested${idleGpus}${partly(use.gpuCoverage)}`,
      ),
    meter("Time", share(use.wallSeconds, use.requestedSeconds), `${duration(use.wallSeconds)} ${time}`),
  );
}

/** @param {import("./types.js").Use} use */
function useCharts(use) {
  /** @type {import("./charts.js").Plot<import("./types.js").UsePoint>[]} */
  const plots = [
    {
      title: "Processors",
      format: count,
      lines: [
        { label: "used", value: (point) => point.usedProcessors },
        { label: "requested", isPromise: true, value: () => use.requestedProcessors },
      ],
    },
    {
      title: "Memory",
      format: bytes,
      isBytes: true,
      lines: [
        { label: "used", value: (point) => point.usedMemoryBytes },
        { label: "requested", isPromise: true, value: () => use.requestedMemoryBytes },
      ],
    },
    {
      title: "GPU utilisation",
      format: percent,
      top: 1,
      lines: [{ label: "busy", value: (point) => point.gpuUtilization }],
    },
  ];
  const measured = plots.filter((plot) => use.series.some((point) => plot.lines[0].value(point) !== undefined));
  return (
    charts(measured, use.series) ||
    note("There are no samples to draw: the job has run too briefly, or no agent measures its nodes.")
  );
}

/** @param {import("./types.js").Use} use */
const adviceOf = (use) =>
  use.advice.map(({ code, text }) => h("p", { key: code, class: "problem advice" }, sentence(text)));

/** @param {import("./types.js").Use} use */
export function useOfElements(use) {
  if (!use.elements?.started) return note("No element has started.");
  const { started, outOfMemory, outOfTime, least, median, most } = use.elements;
  /** @param {string} label @param {keyof Figures} used @param {keyof Figures} requested @param {(value: number | undefined) => string} format */
  const row = (label, used, requested, format) => [
    label,
    ...[least, median, most].map((one) => format(one[used])),
    most[requested] ? format(most[requested]) : "",
  ];
  const rows = [
    row("Processors used", "usedProcessors", "requestedProcessors", count),
    row("Peak memory", "peakMemoryBytes", "requestedMemoryBytes", bytes),
    row("Time", "wallSeconds", "requestedSeconds", duration),
  ];
  if (most.requestedGpus)
    rows.push([
      "GPUs busy",
      ...[least, median, most].map((one) => percent(one.gpuUtilization)),
      counted(most.requestedGpus, "GPU"),
    ]);
  const troubles = [
    outOfMemory > 0 && ` ${count(outOfMemory)} ran out of memory.`,
    outOfTime > 0 && ` ${count(outOfTime)} ran out of time.`,
  ];
  return [
    adviceOf(use),
    plainTable("element-use", ["Each element", "Least", "Median", "Most", "Requested"], rows),
    note(`These figures cover the ${counted(started, "element")} that started.`, troubles),
  ];
}

/** @param {import("./types.js").Use} use */
export function useOf(use) {
  const rows = use.nodes.map((node) => [
    nodeLink(node.name),
    count(node.usedProcessors),
    bytes(node.peakMemoryBytes),
    use.requestedGpus ? percent(node.gpuUtilization) : "",
  ]);
  return [
    adviceOf(use),
    meters(use),
    useCharts(use),
    rows.length > 1 &&
      plainTable("node-use", ["Node", "Processors used", "Peak memory", use.requestedGpus ? "GPUs busy" : ""], rows),
  ];
}
