// JSON with every digit kept: read, written, and shown.

import { span } from "./dom.js";

/**
 * A number that a double would change is held as its text, which `JSON.stringify` writes out again.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  return JSON.parse(text, (_, value, /** @type {{source?: string} | undefined} */ context = undefined) =>
    typeof value === "number" && context?.source && context.source !== `${value}` ? JSON.rawJSON(context.source) : value,
  );
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * A value's type, as JSON Schema names it.
 * @param {unknown} value
 * @returns {string}
 */
export function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return JSON.isRawJSON(value) ? "number" : typeof value;
}

/**
 * Indents and colours JSON token by token, so that it is shown as it was sent. Other text stays as it is.
 * @param {string} text
 * @returns {Node | string}
 */
export function pretty(text) {
  if (!isJson(text)) return text;
  const output = document.createDocumentFragment();
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*":?|\[\]|\{\}|[[\]{},]|[^\s[\]{},]+/g)) {
    if (token === "{" || token === "[") {
      depth += 1;
      output.append(token + line());
    } else if (token === "}" || token === "]") {
      depth -= 1;
      output.append(line() + token);
    } else if (token === ",") {
      output.append(token + line());
    } else if (token.endsWith(":")) {
      output.append(`${token} `);
    } else {
      output.append(span(token.startsWith('"') ? "string" : "literal", token));
    }
  }
  return output;
}
