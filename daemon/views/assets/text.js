/* Formats numbers, times and text. Names reach the document only as text nodes, never as markup. */
/* exported byId, element, visible, baseName, hashOf, formatValue, formatShare, localTime, formatTime */
/* exported millisecondsIn, memoized, factList, showTooltip */
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/* Returns a function that runs @compute again only if its arguments differ from the last call's. */
function memoized(compute) {
  let last = null;
  let result;
  return (...inputs) => {
    if (!last || inputs.some((input, i) => input !== last[i])) result = compute(...inputs);
    last = inputs;
    return result;
  };
}

/* @facts are pairs of a term and its text. */
const factList = (facts) =>
  element("dl", "", ...facts.flatMap(([term, text]) => [element("dt", "", term), element("dd", "", text)]));

/* Puts the tooltip near a point of the window, and wholly inside the window. */
function showTooltip(x, y) {
  const tooltip = byId("tooltip");
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${Math.max(0, y + 18 + height < innerHeight ? y + 18 : y - height - 12)}px`;
}

/* Escapes control characters and zero-width spaces, which would be invisible or would reorder the text around them. */
function visible(text) {
  return text.replace(/[\p{Control}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/* Returns the FNV-1a hash of @text. */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

const TIME_SCALES = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "\xb5s"], [1, "ns"]];
const SIZE_SCALES = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];
const UNITS = new Map([
  ["nanoseconds", [1, TIME_SCALES]],
  ["microseconds", [1e3, TIME_SCALES]],
  ["milliseconds", [1e6, TIME_SCALES]],
  ["seconds", [1e9, TIME_SCALES]],
  ["bytes", [1, SIZE_SCALES]],
  ["kilobytes", [1024, SIZE_SCALES]],
]);
const COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 6 });

/* Returns the length of one @unit in milliseconds, or 0 if it is no unit of time. */
const millisecondsIn = (unit) => (UNITS.has(unit) && UNITS.get(unit)[1] === TIME_SCALES ? UNITS.get(unit)[0] / 1e6 : 0);

const signOf = (value, signed) => (value < 0 ? "\u2212" : value > 0 && signed ? "+" : "");

function formatValue(value, unit, signed) {
  /* Folded text with fractional counts is read in millionths. */
  if (unit === "millionths") return formatValue(value / 1e6, "count", signed);
  if (!UNITS.has(unit) || !value) return signOf(value, signed) + COUNT.format(Math.abs(value));
  const [factor, scales] = UNITS.get(unit);
  const size = Math.abs(value) * factor;
  const [scale, symbol] = scales.find(([least]) => size >= least) || scales[scales.length - 1];
  const number = size / scale;
  const decimals = scale === 1 || number >= 100 ? 0 : number >= 10 ? 1 : 2;
  return `${signOf(value, signed)}${number.toFixed(decimals)} ${symbol}`;
}

function formatShare(value, whole, signed) {
  const percent = whole ? Math.abs(100 * value / whole) : 0;
  return `${signOf(value, signed)}${percent.toFixed(2)}%`;
}

/* Formats a time as the value of an input of type datetime-local. */
function localTime(milliseconds) {
  return new Date(milliseconds - new Date(milliseconds).getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
}

function formatTime(milliseconds) {
  const zone = new Intl.DateTimeFormat("en-US", { timeZoneName: "short" }).formatToParts(milliseconds).pop().value;
  return `${localTime(milliseconds).replace("T", " ")} ${zone}`;
}
