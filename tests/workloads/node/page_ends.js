/* Works in functions whose objects are the last ones before a gap in V8's heap. */
"use strict";

const vm = require("vm");
const { spin, warmUp } = require("./known_point.js");
const { precedesGap, sharedPrecedesGap } = require(process.env.ADDON);

const MAX_SCRIPTS = 400;
const SHARED_INDEX = parseInt(process.versions.v8) < 12 ? 3 : 4;
const SHORT_STRING_SIZE = 24;

const kept = [];
let count = 0;

/* Scripts of different sizes shift the objects against the ends of the pages. */
function find(isWanted) {
  for (let script = 0; script < MAX_SCRIPTS; script++) {
    const functions = Array.from({ length: 2000 + script }, () =>
      `function f${(count++).toString(36)}_(point) { spin(point); }`);
    const made = vm.runInThisContext(`spin => [${functions}]`, `made_${count}.js`)(spin);
    const wanted = made.find(isWanted);
    if (wanted) return wanted;
    kept.push(made);
  }
  throw new Error("no object lies before a gap");
}

warmUp();
find(each => sharedPrecedesGap(each, SHARED_INDEX))("last_function");
find(each => precedesGap(each.name, SHORT_STRING_SIZE))("last_name");
