// The view of one job, or of one array.
import { asPart, ask, keptFor, Refusal } from "./api.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { bytes, count, date } from "./format.js";
import { actionButtons } from "./job_actions.js";
import { outputCard, readTail } from "./job_output.js";
import { timelineOf, whyOf } from "./job_story.js";
import { addSlurmIds, jobTable, nameOf, stateOf } from "./job_table.js";
import { requestOf, useOf } from "./job_use.js";
import { address } from "./navigation.js";
import { card, ifKnown, jobLink, nodeLinks, note, plainTable, trouble } from "./parts.js";
import { mayAct } from "./sign_in.js";

/**
 * @template Value
 * @typedef {import("./api.js").Part<Value>} Part
 */
/**
 * Beyond `request`, the parts that only the owner or an administrator may read are absent for anyone else.
 * @typedef {import("./types.js").Job} Job
 * @typedef {import("./types.js").Jobs} Jobs
 * @typedef {import("./job_output.js").Tail} Tail
 * @typedef {import("./types.js").ServiceState & {job: Job, request: Part<import("./types.js").Request>, elements?: Part<Jobs>,
 *   failures?: Part<Jobs>, awaited?: Part<Jobs>, verdict?: Part<import("./types.js").Verdict>, use?: Part<import("./types.js").Use>,
 *   stdout?: Part<Tail>, stderr?: Part<Tail>, files?: Part<import("./types.js").JobFile[]>}} OneJob
 */

const [mostElements, mostFiles, mostAwaited] = [50, 500, 200];

/**
 * What each earlier job must do first, by its id.
 * @param {import("./types.js").Request | undefined} request
 */
function dependenciesIn(request) {
  /** @type {Map<number, string>} */
  const found = new Map();
  for (const id of request?.afterAny ?? []) found.set(id, "must end");
  for (const id of request?.after ?? []) found.set(id, "must finish");
  for (const from of request?.inFrom ?? [])
    found.set(parseInt(from), `must finish, and gives ${from.slice(from.indexOf(":") + 1)}`);
  return found;
}

/** @param {string} id @returns {Promise<import("./types.js").Request>} */
async function askForRequest(id) {
  const { job, jsdl } = await ask(`activities/${id}/document`);
  // Of a sweep the fields give only the first job, which must not pass for the others.
  const isSweep = /<([\w.-]+:)?Sweep[\s>]/.test(jsdl);
  return isSweep ? { after: job.after, afterAny: job.afterAny, inFrom: job.inFrom, isSweep } : { ...job, isSweep };
}

/** @param {Job} job @param {OneJob | undefined} earlier */
async function loadContents(job, earlier) {
  const route = `activities/${job.id}`;
  const kept = earlier?.job.state === job.state ? earlier : undefined;
  /**
   * Once the job has ended, nothing changes any more.
   * @param {number} seconds
   */
  const atMost = (seconds) => (job.ended ? Infinity : seconds);
  /** @param {"stdout" | "stderr"} name */
  const tail = (name) => keptFor(kept?.[name], atMost(0), () => readTail(`${route}/${name}`, earlier?.[name]?.value));
  const hasLogs = Boolean(job.started || job.ended);
  // Of a job that went straight to Slurm, besd knows no other files.
  const hasFiles = hasLogs && Boolean(job.owner);
  const askForVerdict = async () =>
    (await ask("nodes", { why: String(job.id), compact: "all", status: "false" })).verdict;
  const [verdict, use, stdout, stderr, files] = await Promise.all([
    !job.started && !job.ended && !job.held ? keptFor(kept?.verdict, 10, askForVerdict) : undefined,
    job.started ? keptFor(kept?.use, job.ended ? 60 : 0, () => ask(`${route}/usage`)) : undefined,
    hasLogs ? tail("stdout") : undefined,
    hasLogs ? tail("stderr") : undefined,
    hasFiles ? keptFor(kept?.files, atMost(5), async () => (await ask(`${route}/files`)).files) : undefined,
  ]);
  return { verdict, use, stdout, stderr, files };
}

/** @param {Job} array */
async function loadElements(array) {
  const terms = { array: String(array.id), limit: String(mostElements) };
  const hidesFailures = Boolean(array.arrayFailed) && (array.arraySize ?? 0) > mostElements;
  const [elements, failures] = await Promise.all([
    asPart(ask("activities", terms)),
    hidesFailures ? asPart(ask("activities", { ...terms, state: "Failed" })) : undefined,
  ]);
  return { elements, failures };
}

/** @param {OneJob["request"]} request */
const workingDirectory = (request) => request.value?.chdir ?? request.value?.here;

/** @param {OneJob} data */
function facts({ job, request }) {
  const { command, script, isSweep } = request.value ?? {};
  const chdir = workingDirectory(request);
  const quoted = command?.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  /** @type {Record<string, import("./dom.js").Child>} */
  const known = {
    Array: job.arrayId !== undefined && [`element ${job.arrayIndex} of `, jobLink(job.arrayId, `array ${job.arrayId}`)],
    Account: job.userName,
    Owner: job.owner ?? "submitted straight to Slurm",
    Project: job.project && h("a", { href: address({ view: "activities", project: job.project }) }, job.project),
    "Slurm id": job.localId,
    Partition: job.partition,
    Nodes: job.nodes && nodeLinks(job.nodes, 256),
    Requested: requestOf(job),
    "Working directory": chdir && h("code", {}, chdir),
    "Size of its files": job.files === "kept" && job.fileBytes !== undefined && bytes(job.fileBytes),
    Expires: job.expires && `${date(job.expires)}, when the site deletes the job and its files`,
    Command: isSweep
      ? `set by a parameter sweep, which “bes show ${job.id}” prints`
      : quoted && h("code", {}, quoted.join(" ")),
    Script: script && h("details", {}, h("summary", {}, "Show"), h("pre", { id: "script", class: "scroll" }, script)),
  };
  const rows = Object.entries(known).filter(([, value]) => value);
  return h(
    "dl",
    {},
    rows.map(([name, value]) => [h("dt", { key: name }, name), h("dd", { key: name }, value)]),
  );
}

/** @param {OneJob} data @param {import("./types.js").JobFile[]} entries */
function fileList({ job: { id, ended }, request }, entries) {
  const files = entries.filter((entry) => entry.kind !== "folder");
  const directory = workingDirectory(request);
  const elsewhere =
    directory?.startsWith("/") &&
    note("The job works in ", h("code", {}, directory), ", and the files that it makes are there.");
  if (files.length === 0) return elsewhere || note("The job's folder has no files.");
  const resultsFirst = files.sort((a, b) => Number(a.unchangedInput ?? false) - Number(b.unchangedInput ?? false));
  const rows = resultsFirst.slice(0, mostFiles).map(({ name, kind, size, target, unchangedInput }) => {
    if (kind !== "file") return [name, "", target ? `a link to ${target}` : "not a plain file"];
    const route = `activities/${id}/files/${name.split("/").map(encodeURIComponent).join("/")}`;
    return [
      downloadButton(route, name.slice(name.lastIndexOf("/") + 1), name),
      bytes(size),
      unchangedInput && "an unchanged input",
    ];
  });
  const more =
    files.length > mostFiles &&
    note(`These are ${mostFiles} of ${count(files.length)}. “bes get ${id}” fetches them all.`);
  const mayChange = !ended && note("A download breaks off if the job changes that file meanwhile.");
  return [elsewhere, plainTable("file-list", ["Name", "Size", ""], rows), more, mayChange];
}

/** @param {OneJob} data */
function dependenciesCard({ request, awaited }) {
  const dependencies = [...dependenciesIn(request.value)];
  return (
    awaited &&
    card(
      "dependencies",
      "Depends on",
      ifKnown(awaited, ({ activities }) => {
        const rows = dependencies.slice(0, mostAwaited).map(([id, condition]) => {
          const other = activities.find((one) => one.id === id);
          return other
            ? [jobLink(id, `${id} ${nameOf(other)}`), stateOf(other), condition]
            : [String(id), "no longer kept", condition];
        });
        const more =
          dependencies.length > mostAwaited && note(`It depends on ${count(dependencies.length - mostAwaited)} more.`);
        return [plainTable("dependency-list", ["Job", "State", "Condition"], rows), more];
      }),
    )
  );
}

/** @param {string} id @param {string} title @param {Part<Jobs> | undefined} part @param {Record<string, string>} terms */
function elementsCard(id, title, part, terms) {
  const all = h("a", { href: address({ view: "activities", sort: "id", ...terms }) }, "Show them all in the job list");
  return (
    part &&
    card(
      id,
      title,
      ifKnown(part, ({ activities, nextCursor }) => [
        jobTable(`${id}-list`, activities),
        nextCursor && note(`These are the first ${mostElements}. `, all),
      ]),
    )
  );
}

/** @type {import("./types.js").View<OneJob>} */
export const jobView = {
  tab: "activities",
  source: (query) => `job ${query.get("id")}`,
  title: (query, data) => `Job ${query.get("id")} ${data ? nameOf(data.job) : ""}`.trim(),
  pauseSeconds: ({ job }) => (job.ended ? 5 : 2),

  async load(query, earlier) {
    const id = query.get("id") ?? "";
    if (!/^\d+$/.test(id)) throw new Refusal(`“${id}” is not a job's id.`);
    const job = await ask(`activities/${id}`);
    const request = await keptFor(earlier?.request, Infinity, () => askForRequest(id));
    const awaitedIds = [...dependenciesIn(request.value).keys()].slice(0, mostAwaited);
    const isArray = job.arraySize !== undefined;
    if (job.scheduler) await addSlurmIds([job]);
    const [awaited, contents] = await Promise.all([
      awaitedIds.length > 0
        ? asPart(ask("activities", new URLSearchParams(awaitedIds.map((one) => ["ids", String(one)]))))
        : undefined,
      isArray ? loadElements(job) : request.status !== 403 && loadContents(job, earlier),
    ]);
    return { job, scheduler: job.scheduler, request, awaited, ...contents };
  },

  render(query, data, problem) {
    if (!data) return problem && trouble(problem);
    const { job, request, use, stdout, stderr, files } = data;
    const isOwn = request.status !== 403;
    const route = `activities/${job.id}`;
    const array = String(job.id);
    return h(
      "article",
      { key: query.get("id") ?? "" },
      h(
        "div",
        { class: "toolbar spread" },
        h("h1", {}, `${job.arraySize === undefined ? "Job" : "Array"} ${job.id} ${nameOf(job)} `, stateOf(job)),
        isOwn && mayAct() && actionButtons(job),
      ),
      h(
        "section",
        { id: "story", class: "card" },
        whyOf(job, data.verdict?.value),
        timelineOf(job, use?.value?.requestedSeconds ?? job.requestedSeconds),
        facts(data),
        !isOwn && note("Only its owner or an administrator can see this job's use, output and files, or act on it."),
        isOwn &&
          !mayAct() &&
          note("This sign-in can only read. To act on the job, sign out and in again with full rights."),
      ),
      dependenciesCard(data),
      elementsCard("failures", "Failed elements", data.failures, { array, state: "Failed" }),
      elementsCard("elements", "Elements", data.elements, { array }),
      use && card("use", "Requested against used", ifKnown(use, useOf)),
      stdout && outputCard("stdout", "Output", `${route}/stdout`, stdout, Boolean(job.ended)),
      stderr && outputCard("stderr", "Errors", `${route}/stderr`, stderr, Boolean(job.ended)),
      files &&
        card(
          "files",
          "Files",
          ifKnown(files, (entries) => fileList(data, entries)),
        ),
    );
  },
};
