// Figures, as people read them.

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export function bytes(count) {
  if (count < 1000) return `${count} B`;
  return count < 1e6 ? `${(count / 1e3).toFixed(1)} KB` : `${(count / 1e6).toFixed(1)} MB`;
}

/**
 * Models differ; four bytes to a token is the usual estimate.
 * @param {number} count
 */
export const cost = (count) => `${bytes(count)}, about ${counted(Math.ceil(count / 4), "token")}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/** @param {number} milliseconds */
export function latency(milliseconds) {
  return milliseconds < 2000 ? `${milliseconds} ms` : duration(Math.floor(milliseconds / 1000));
}
