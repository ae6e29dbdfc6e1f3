/* Numbers and names as the page shows them. Names reach the page only as text nodes. */
/* exported byId, element, visible, baseName, shortNames, hashOf, formatValue, formatShare */
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/* Control characters would vanish, and those for direction would reorder the text around them. */
function visible(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

function withoutTemplates(name) {
  let depth = 0;
  let kept = "";
  for (const part of name.split(/(operator(?:<=>|<<?=?|>>?=?|->)|->|[<>])/)) {
    if (part === "<") depth++;
    else if (part === ">") depth--;
    else if (!depth) kept += part;
  }
  /* Rust's <T as Trait>::method has its meaning inside the brackets. */
  return depth || name.startsWith("<") ? name : kept;
}

/* Ever shorter forms of a name, for ever narrower frames. What tells names apart is at their end. */
function shortNames(name) {
  if (name.startsWith("[") || name.length > 4096) return [name.slice(0, 4096)];
  const plain = withoutTemplates(name)
    .replace(/\(anonymous namespace\)::/g, "")
    .replace(/(\w)\([^()]*\)( const)?$/, "$1");
  if (plain.includes("::")) {
    const parts = plain.split("::");
    const last = parts[parts.length - 1];
    /* Alone, "run" or "get" says less than the start of its class. */
    return [name, plain, parts.slice(-2).join("::"), ...(last.length > 6 ? [last] : [])];
  }
  if (/\+0x\w+$/.test(name)) return [name, name.slice(name.lastIndexOf("+"))];
  if (/[ +]/.test(plain)) return [name, plain];
  /* Go's and Java's packages, but not GCC's name.part.0. */
  const tail = /\.([A-Z]\w+|\w{5,})$/.exec(plain);
  return [name, plain, baseName(plain), ...(tail ? [tail[1]] : [])];
}

/* FNV-1a. */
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
const WHOLE_NUMBER = new Intl.NumberFormat("en-US");

const signOf = (value, signed) => (value < 0 ? "\u2212" : value > 0 && signed ? "+" : "");

function formatValue(value, unit, signed) {
  if (!UNITS.has(unit) || !value) return signOf(value, signed) + WHOLE_NUMBER.format(Math.abs(value));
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
