/*
 * Finds the functions that a query names.
 *
 * A query is either text or a regular expression, never both: as an expression, `[unknown]` matches
 * most names, and `operator()` matches every operator. Unless the reader has chosen, a query is text
 * if any name contains it, or if it has no syntax that is peculiar to expressions.
 */
/* global visible */
/* exported matchFunctions */
"use strict";

/*
 * Anchors, escapes, alternatives, repetitions and ranges mark an expression. Plain ( ) [ ] * + and . do not, because
 * they are common in names.
 */
const EXPRESSION_SYNTAX = /^\^|\$$|\\|\||[.\])][*+?]|\(\?|\w\?|\{\d+(?:,\d*)?\}|\[\^|\[[^\]]*(?:\d-\d|a-[fz]|A-[FZ])/;
/* C++ has the same characters in the names of operators, and in pointers to templates and functions. */
const OPERATOR_SYNTAX = /operator ?[|^]+|\)\*/g;

/* Removes the parameters and the [program, file] that tell functions of one name apart. */
const bareName = (name) => name.replace(/ \[[^[\]]*\]$/, "").replace(/\([^()]*\)(?: const)?$/, "");

/*
 * @mode is "on" for a regular expression, "off" for text, or "" to decide by the query. Returns null
 * for a blank query. Otherwise `functions` marks the matches, and `exact` is the function whose whole
 * name is the query, or -1.
 */
function matchFunctions(names, typed, mode) {
  const query = visible(typed.trim());
  if (!query) return null;
  const matching = (source) => {
    const pattern = new RegExp(source, /[A-Z]/.test(source.replace(/\\./g, "")) ? "" : "i");
    const isAnchored = source.includes("$");
    return Uint8Array.from(names, (name) => pattern.test(name) || (isAnchored && pattern.test(bareName(name))));
  };
  const asText = matching(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const isExpression = mode ? mode === "on"
    : !asText.includes(1) && EXPRESSION_SYNTAX.test(query.replace(OPERATOR_SYNTAX, ""));
  if (!isExpression) return { functions: asText, exact: names.indexOf(query), isExpression, isValid: true };
  try {
    /* While "a|b" is being typed, "a|" would match everything. */
    return { functions: matching(query.replace(/([^\\])\|$/, "$1")), exact: -1, isExpression, isValid: true };
  } catch (syntaxError) {
    return { functions: new Uint8Array(names.length), exact: -1, isExpression, isValid: false };
  }
}
