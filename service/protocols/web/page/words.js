// A program's arguments as one line, in the way that a shell writes and reads them. Nothing is expanded.

/** @param {string} word */
const quotedWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {string[]} words */
export const quoted = (words) => words.map(quotedWord).join(" ");

const wordPart = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\])/g;
const wholeWord = new RegExp(`(?:${wordPart.source})+`, "g");

/**
 * Gives undefined if a quote is left open.
 * @param {string} line
 */
export function wordsIn(line) {
  if (line.replace(wholeWord, "").trim()) return undefined;
  /** @param {string} word */
  const unquoted = (word) =>
    word.replace(
      wordPart,
      (_, single, double, escaped, plain) => single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped ?? plain,
    );
  return (line.match(wholeWord) ?? []).map(unquoted);
}
