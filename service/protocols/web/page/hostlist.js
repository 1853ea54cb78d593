// Hostlists, such as "n[001-004,7],gpu1".

/**
 * The commas between brackets do not count.
 * @param {string} hostlist
 */
const itemsOf = (hostlist) => hostlist.match(/(?:[^,[]|\[[^\]]*\])+/g) ?? [];

/** @param {string} item @returns {Generator<string>} */
function* namesIn(item) {
  const [, start, ranges, rest] = /^([^[]*)\[([\d,-]+)\](.*)$/.exec(item) ?? [];
  if (ranges === undefined) {
    yield item;
    return;
  }
  for (const range of ranges.split(",")) {
    const [first, last = first] = range.split("-");
    for (let number = Number(first); number <= Number(last); ++number) {
      for (const end of namesIn(rest)) yield start + String(number).padStart(first.length, "0") + end;
    }
  }
}

/**
 * At most the first 200,000 names, which is the service's own limit.
 * @param {string | undefined} hostlist
 */
export function expandHostlist(hostlist) {
  const names = [];
  for (const item of itemsOf(hostlist ?? "")) {
    for (const name of namesIn(item)) {
      if (names.push(name) === 200000) return names;
    }
  }
  return names;
}
