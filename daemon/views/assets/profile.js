/*
 * Unpacks the profile that flamegraph.c embeds.
 *
 * A function is an index into `names`. A place is a function with a file, module, line, flags and language.
 * A language is an index into `languages`, and 0 for native code. A group is a set of labels. The stacks lie end to end
 * in `frames`, as places, root first. `current` and `base` describe the two sides of a difference; any other profile
 * has only `current`.
 */
/* global visible, hashOf, PrefixTree, Times */
/* exported KERNEL, INLINED, TRUNCATED, INTERPRETER, STATE, numberReader, readProfile */
"use strict";

const KERNEL = 1;
const INLINED = 2;
const TRUNCATED = 4;
const INTERPRETER = 8;
const STATE = 16;

function numberReader(text) {
  const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const digits = new Uint8Array(128);
  for (let i = 0; i < alphabet.length; i++) digits[alphabet.charCodeAt(i)] = i;
  let at = 0;
  return () => {
    let value = 0;
    for (let weight = 1; ; weight *= 32) {
      const digit = digits[text.charCodeAt(at++)];
      value += (digit & 31) * weight;
      if (!(digit & 32)) return value;
    }
  };
}

function readPlaces(data) {
  const next = numberReader(data.places);
  const columns = Array.from({ length: 6 }, () => new Int32Array(data.placeCount));
  for (let place = 0; place < data.placeCount; place++) {
    for (const column of columns) column[place] = next();
  }
  const [fn, file, module, line, flags, language] = columns;
  return { fn, file, module, line, flags, language };
}

/*
 * A stack is encoded as the number of frames that it shares with the previous stack, the number of further frames,
 * those frames, its group, and the sign and size of each value.
 */
function readStacks(data) {
  const next = numberReader(data.stacks);
  const count = data.stackCount;
  const frames = new Int32Array(data.frameCount);
  const starts = new Int32Array(count + 1);
  const groupOf = new Int32Array(count);
  const values = data.types.map(() => new Float64Array(count));
  let deepest = 0;
  for (let id = 0, at = 0, previous = 0; id < count; previous = starts[id++]) {
    const shared = next();
    frames.copyWithin(at, previous, previous + shared);
    at += shared;
    for (let left = next(); left > 0; left--) frames[at++] = next();
    starts[id + 1] = at;
    deepest = Math.max(deepest, at - starts[id]);
    groupOf[id] = next();
    for (const column of values) {
      const isNegative = next();
      column[id] = isNegative ? -next() : next();
    }
  }
  return { count, frames, starts, groupOf, values, deepest };
}

/* Makes short keys for functions in the URL. They are hashes of the names, so a link also fits a newer profile. */
function functionKeys(names) {
  const functionOfKey = new Map();
  const keys = names.map((name, fn) => {
    let hash = hashOf(name);
    while (functionOfKey.has(hash)) hash++;
    functionOfKey.set(hash, fn);
    return hash;
  });
  return {
    hashes: keys,
    keyOf: (fn) => keys[fn].toString(36),
    functionOf: (key) => (functionOfKey.has(parseInt(key, 36)) ? functionOfKey.get(parseInt(key, 36)) : -1),
  };
}

function readProfile(data) {
  const names = data.names.map(visible);
  const texts = data.texts.map(visible);
  const places = readPlaces(data);
  const groups = data.groups.map((row) => {
    const group = { isBase: row[data.labelKeys.length] === 1 };
    data.labelKeys.forEach((key, i) => {
      group[key] = texts[row[i]];
    });
    return group;
  });
  const linesOf = (text) => text.split("\n").filter(Boolean).map(visible);
  const unlisted = data.commentCount - data.comments.length;
  const profile = {
    title: visible(data.title),
    note: visible(data.note),
    notices: linesOf(data.notices),
    comments: [...linesOf(data.accountComments), ...data.comments.map(visible),
      ...(unlisted ? [`and ${unlisted} more`] : [])],
    types: data.types.map((type) => ({ name: visible(type.name), unit: visible(type.unit) })),
    defaultType: data.defaultType,
    countType: data.types.findIndex(({ name }) => name === "samples"),
    current: data.current,
    base: data.base,
    /* A selection may have left no sample of the base. */
    isDifference: data.hasBase || data.base.start > 0 || groups.some((group) => group.isBase),
    hidesTruncation: data.hidesTruncation,
    showsInterpreter: data.showsInterpreter,
    showsIdle: data.showsIdle,
    languages: data.languages,
    duration: data.duration,
    range: data.range,
    timesState: data.timesState,
    noiseModels: data.noiseModels,
    period: data.period,
    names,
    texts,
    places,
    groups,
    ...functionKeys(data.names),
    ...readStacks(data),
  };
  profile.prefixes = new PrefixTree(profile);
  profile.times = data.times ? new Times(data.times, profile) : null;
  return profile;
}
