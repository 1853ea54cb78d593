// Values as people read them. A value that is not known says so.

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const smallNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const dates = new Intl.DateTimeFormat([], {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  timeZoneName: "short",
});
const exactDates = new Intl.DateTimeFormat([], {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  timeZoneName: "short",
});

/** @param {number | undefined} value */
export function count(value) {
  if (value === undefined) return "unknown";
  return (value < 100 ? smallNumbers : wholeNumbers).format(value);
}

/**
 * "1 job", "2 jobs".
 * @param {number | undefined} value @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number | undefined} value */
export function bytes(value) {
  if (value === undefined) return "unknown";
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(value) / 10)));
  return `${count(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (seconds === undefined) return "unknown";
  if (seconds < 100) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} d`;
}

/**
 * A wait in a table. The cell is empty where no job has waited.
 * @param {number | undefined} seconds
 */
export const wait = (seconds) => (seconds === undefined ? "" : duration(seconds));

/** @param {string} start @param {string} [end] Now, if it is left out. */
export const secondsBetween = (start, end) => ((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000;

/**
 * In the reader's zone, which it names.
 * @param {string | number | Date} time
 */
export const date = (time) => dates.format(new Date(time));

/** @param {string | number} time */
export const exactDate = (time) => exactDates.format(new Date(time));

/** @param {number | undefined} part @param {number | undefined} whole */
export const share = (part, whole) => (part === undefined || !whole ? undefined : Math.min(1, part / whole));

/** @param {number | undefined} fraction */
export const percent = (fraction) => (fraction === undefined ? "unknown" : `${Math.round(100 * fraction)}%`);

/**
 * Of a subject, its common names, which is also what the service searches and sorts by.
 * @param {string} owner
 */
export function shortName(owner) {
  const names = owner.split("/").filter((part) => part.startsWith("CN="));
  return names.map((part) => part.slice("CN=".length)).join(" ") || owner;
}

/** @param {{kind: string, model?: string}} resource */
export const resourceName = (resource) => `${resource.kind} ${resource.model ?? ""}`.trim();

/** @param {string} text */
export function sentence(text) {
  const stop = /[.!?]$/.test(text) ? "" : ".";
  const startsWithProgram = /^(besd?|sbatch|slurmdbd)\b/.test(text);
  return startsWithProgram ? text + stop : text.charAt(0).toUpperCase() + text.slice(1) + stop;
}
