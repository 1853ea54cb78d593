// Reads a time as people type it. With no zone it is the reader's own, which is the one that the page shows.

const months = "january february march april may june july august september october november december".split(" ");
/** @type {Record<string, number>} */
const secondsIn = { seconds: 1, secs: 1, minutes: 60, mins: 60, hours: 3600, hrs: 3600, days: 86400, weeks: 604800 };
const examples = "Try 2026-12-25, 25 Dec 14:30, yesterday or 2h.";
// It ends the text, and has minutes or else "am" or "pm": "14:30:05", "3pm". A zone and an offset may follow.
const clock = /(\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?| ?([ap]m))/;
const zoneAndOffset = /([a-z]{1,5})?([+-]\d\d?(?::?\d\d)?)?/;
const timeOfDay = new RegExp(`(?:^|[ t])${clock.source} ?${zoneAndOffset.source}$`);

/**
 * "2h", "3 days ago".
 * @param {string} text @param {Date} now
 */
function timeAgo(text, now) {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([a-z]+)(?: ago)?$/.exec(text) ?? [];
  const name = unit && Object.keys(secondsIn).find((one) => one.startsWith(unit));
  return name ? new Date(now.getTime() - 1000 * Number(amount) * secondsIn[name]) : undefined;
}

/** @param {string} digits */
const wholeYear = (digits) => Number(digits) + (digits.length === 2 ? 2000 : 0);

/**
 * The year, the month from 1, and the day.
 * @param {string} text @param {Date} now @returns {number[] | undefined}
 */
function dayIn(text, now) {
  if (["", "today", "yesterday"].includes(text)) {
    const day = new Date(now.getFullYear(), now.getMonth(), now.getDate() - (text === "yesterday" ? 1 : 0));
    return [day.getFullYear(), day.getMonth() + 1, day.getDate()];
  }
  const yearFirst = /^(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text);
  if (yearFirst) return yearFirst.slice(1).map(Number);
  const yearLast = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/.exec(text);
  if (yearLast) return dayInFigures(Number(yearLast[1]), Number(yearLast[3]), wholeYear(yearLast[4]), yearLast[2]);
  return dayWithMonthName(text, now);
}

/**
 * Nobody writes the month first with dots.
 * @param {number} first @param {number} second @param {number} year @param {string} mark
 */
function dayInFigures(first, second, year, mark) {
  if (mark === "." || first > 12 || first === second) return [year, second, first];
  if (second > 12) return [year, first, second];
  const [dayFirst, monthFirst] = [
    [first, second],
    [second, first],
  ].map(([day, month]) => `${day} ${monthName(month)} ${year}`);
  throw new Error(`could be ${dayFirst} or ${monthFirst}. Type one of those.`);
}

/** @param {number} month */
const monthName = (month) => (months[month - 1] ?? "?").slice(0, 3).replace(/^./, (letter) => letter.toUpperCase());

/**
 * "25 Dec 2026", "December 25th". With no year it is the last such day.
 * @param {string} text @param {Date} now
 */
function dayWithMonthName(text, now) {
  const words = text
    .replace(/(\d)(st|nd|rd|th)\b/, "$1")
    .split(/[-/. ]+/)
    .filter(Boolean);
  const [name, ...otherNames] = words.filter((word) => !/^\d+$/.test(word));
  const [day, year, ...otherNumbers] = words.filter((word) => /^\d+$/.test(word));
  const month = months.findIndex((one) => name?.length >= 3 && one.startsWith(name)) + 1;
  if (!month || !day || otherNames.length || otherNumbers.length) return undefined;
  if (year) return day.length === 4 ? [Number(day), month, Number(year)] : [wholeYear(year), month, Number(day)];
  const isAhead = new Date(now.getFullYear(), month - 1, Number(day)) > now;
  return [now.getFullYear() - (isAhead ? 1 : 0), month, Number(day)];
}

/** @param {Date} local @param {string | undefined} zone @param {string | undefined} offset */
function inZone(local, zone, offset) {
  const ownZone = new Intl.DateTimeFormat([], { timeZoneName: "short" })
    .formatToParts(local)
    .pop()
    ?.value.toLowerCase();
  if (!offset && (!zone || zone === ownZone)) return local;
  if (zone && !["z", "utc", "gmt"].includes(zone))
    throw new Error("has a zone that is not known here. Use UTC, or such as +01:00.");
  const [, sign, hours, minutes] = /^([+-])(\d\d?):?(\d\d)?$/.exec(offset ?? "+0") ?? [];
  const minutesAhead = (sign === "-" ? -1 : 1) * (60 * Number(hours) + Number(minutes ?? 0));
  return new Date(local.getTime() - 60000 * (local.getTimezoneOffset() + minutesAhead));
}

/**
 * Throws an Error whose message goes on from the text, such as "is not a date".
 * @param {string} typed @param {Date} now
 */
export function readDate(typed, now = new Date()) {
  const text = typed
    .toLowerCase()
    .replace(/,| at /g, " ")
    .replace(/\s+/g, " ")
    .trim();
  const ago = text === "now" ? now : timeAgo(text, now);
  if (ago) {
    if (!(ago.getFullYear() > 1000)) throw new Error("is too long ago.");
    return ago;
  }

  const time = timeOfDay.exec(text);
  const [, hourText = "0", minute = "0", second = "0", halfAfterMinutes, halfAfterHour, zone, offset] = time ?? [];
  const [year, month, day] = dayIn(text.slice(0, time?.index).trim(), now) ?? [];
  if (year === undefined) throw new Error(`is not a date. ${examples}`);
  const half = halfAfterMinutes ?? halfAfterHour;
  if (Number(hourText) > (half ? 12 : 23) || Number(minute) > 59 || Number(second) > 59)
    throw new Error("has no such time of day.");
  const hour = half ? (Number(hourText) % 12) + (half === "pm" ? 12 : 0) : Number(hourText);
  const local = new Date(year, month - 1, day, hour, Number(minute), Number(second));
  if (local.getFullYear() !== year || local.getMonth() !== month - 1 || local.getDate() !== day)
    throw new Error("is not in the calendar.");
  return inZone(local, zone, offset);
}
