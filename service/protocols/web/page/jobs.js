// The list of jobs. A page is named by the row that it follows or precedes, so new jobs do not shift it.
import { asPart, ask } from "./api.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { filterForm, filterIn, inFormWords, periodOf, settledFilter } from "./job_filter.js";
import { addSlurmIds, jobTable, reversed } from "./job_table.js";
import { addressWith } from "./navigation.js";
import { jobLink, trouble } from "./parts.js";

/**
 * `skipped` counts the rows before this page. `element` is the job of that id, if a search found it inside an array.
 * @typedef {import("./types.js").Jobs & {total: number, skipped: number, period: string, isFolded: boolean, query: string,
 *   element?: import("./types.js").Job}} JobList
 */

/** @param {URLSearchParams} query */
const sortIn = (query) => query.get("sort") || "-id";

/** @param {URLSearchParams} terms @param {Record<string, string>} more @returns {Promise<import("./types.js").Jobs>} */
function askWith(terms, more) {
  const all = new URLSearchParams(terms);
  for (const [name, value] of Object.entries(more)) all.set(name, value);
  return ask("activities", all);
}

/**
 * The page before a row is the page after it in the reversed list.
 * @param {URLSearchParams} query @param {URLSearchParams} terms
 */
async function askForPage(query, terms) {
  const page = { sort: sortIn(query), limit: query.get("limit") || "50" };
  const [after, before] = [query.get("after"), query.get("before")];
  if (after) return { ...(await askWith(terms, { ...page, after })), isFirst: false };
  if (before) {
    const answer = await askWith(terms, { ...page, sort: reversed(page.sort), after: before });
    if (answer.nextCursor) return { ...answer, activities: answer.activities.reverse(), isFirst: false };
  }
  return { ...(await askWith(terms, page)), isFirst: true };
}

/** @param {URLSearchParams} query @param {JobList} list @param {string} place */
function pager(query, { activities, total, skipped }, place) {
  /**
   * A link that leads nowhere stays, so that it keeps the focus.
   * @param {string} name @param {string} label @param {boolean} leadsAnywhere @param {Record<string, string>} cursor
   */
  function link(name, label, leadsAnywhere, cursor) {
    const id = place + name;
    if (!leadsAnywhere) return h("a", { id, tabindex: "-1", role: "link", "aria-disabled": "true" }, label);
    const onclick = () => place && document.getElementById(name)?.focus();
    return h("a", { id, href: addressWith(query, { after: "", before: "", ...cursor }), onclick }, label);
  }
  const [first, last] = [activities[0], activities[activities.length - 1]];
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    link("first", "First page", skipped > 0, {}),
    link("previous", "Previous page", skipped > 0 && Boolean(first), { before: String(first?.id) }),
    link("next", "Next page", skipped + activities.length < total, { after: String(last?.id) }),
  );
}

/** @param {JobList} list */
function summary({ activities, total, skipped, period, isFolded }) {
  const range =
    activities.length < total &&
    activities.length > 0 &&
    `${count(skipped + 1)}–${count(skipped + activities.length)} of `;
  const hasArray = isFolded && activities.some((job) => job.arraySize !== undefined);
  return h(
    "p",
    { id: "total" },
    h("strong", {}, range, counted(total, "job")),
    period && `, ${period}`,
    hasArray && h("span", { class: "soft" }, " (an array counts as one)"),
  );
}

/** @type {import("./types.js").View<JobList>} */
export const jobsView = {
  tab: "activities",
  source: (query) => `jobs ${query}`,
  title: () => "Jobs",
  settled: settledFilter,

  async load(query) {
    const terms = filterIn(query);
    const search = terms.get("search") ?? "";
    // Each of these asks about single elements. "4711_3" is Slurm's id for one.
    const isFolded =
      !["array", "latestOf", "wasting", "onNode", "ids", "localId"].some((name) => terms.has(name)) &&
      !/^\d+_\d+$/.test(search);
    if (isFolded) terms.set("foldArrays", "true");
    const [page, counting, named] = await Promise.all([
      askForPage(query, terms),
      askWith(terms, { limit: "0" }),
      /^\d+$/.test(search) ? asPart(ask("activities", { ids: search })) : undefined,
    ]);
    if (page.scheduler) await addSlurmIds(page.activities);
    const total = counting.matchedActivities ?? 0;
    let skipped = page.isFirst ? 0 : total;
    if (!page.isFirst && page.activities.length > 0) {
      const earlier = await askWith(terms, {
        limit: "0",
        sort: reversed(sortIn(query)),
        after: String(page.activities[0].id),
      });
      skipped = earlier.matchedActivities ?? 0;
    }
    const element = /** @type {import("./types.js").Job[] | undefined} */ (named?.value?.activities)?.find(
      (job) => job.arrayId,
    );
    return { ...page, total, skipped, period: periodOf(terms), isFolded, element, query: String(query) };
  },

  render(query, list, refusal) {
    const problem = refusal && inFormWords(refusal);
    const addressFor = (/** @type {string} */ sort) => addressWith(query, { sort, after: "", before: "" });
    const hasPages = list && list.activities.length < list.total;
    const element = list?.element;
    const toFirstPage =
      (query.has("after") || query.has("before")) && h("a", { href: addressFor(sortIn(query)) }, "First page");
    return [
      h("h1", { class: "unseen" }, "Jobs"),
      filterForm(query, problem),
      problem && [trouble(problem), toFirstPage],
      list &&
        h(
          "section",
          { id: "list", class: "card", "aria-busy": list.query !== String(query) && "true" },
          h("div", { class: "toolbar spread" }, summary(list), hasPages && pager(query, list, "")),
          element &&
            h(
              "p",
              {},
              jobLink(element.id, `Job ${element.id}`),
              ` is element ${element.arrayIndex} of array ${element.arrayId}.`,
            ),
          jobTable("job-list", list.activities, { sort: sortIn(query), addressFor }),
          hasPages && pager(query, list, "lower-"),
        ),
    ];
  },
};
