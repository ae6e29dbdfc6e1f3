/*
 * Computes sums over the stacks that the filters leave. A function or line counts once for each stack, however often
 * the stack has it.
 */
/* global TRUNCATED, INTERPRETER, baseName, formatValue, formatShare, PrefixTree, Noise */
/* exported StackSelection, foldInterpreter, foldRecursion */
"use strict";

class StackSelection {
  /*
   * @accepted marks the groups that the filters leave. @part has each stack's `values`, its `counts` of samples and the
   * `noiseModel`, if there are such, and the `range` and `base` of time that those are of, if any.
   */
  constructor(profile, type, accepted, part) {
    const { values } = part;
    this.profile = profile;
    this.type = profile.types[type] || { name: "samples", unit: "count" };
    /* A negative value belongs to the base of a difference. */
    this.values = values;
    this.counts = part.counts;
    this.range = part.range;
    this.base = part.base;
    this.signed = profile.isDifference || values.some((value) => value < 0);

    this.sides = [-1, 1].map((sign) => this.side(sign, accepted));
    const [base, newer] = this.sides;
    this.ids = new Int32Array(base.ids.length + newer.ids.length);
    this.ids.set(newer.ids);
    this.ids.set(base.ids, newer.ids.length);
    [this.before, this.after] = [base.sum, newer.sum];
    [this.truncatedBefore, this.truncatedAfter] = [base.truncated, newer.truncated];
    this.flags = base.flags | newer.flags;
    this.self = newer.self.map((sum, fn) => sum + base.self[fn]);
    this.total = newer.total.map((sum, fn) => sum + base.total[fn]);
    this.whole = profile.isDifference ? base.sum || newer.sum : base.sum + newer.sum;
    this.findFunctions();
    this.noise = profile.isDifference && part.noiseModel ? new Noise(part.noiseModel, this) : null;
  }

  /* Returns the stacks whose values have @sign, with their sums. Only those of the functions keep the sign. */
  side(sign, accepted) {
    const { values, profile: { groupOf, prefixes } } = this;
    const { leaf, flags: flagsOf } = prefixes;
    const all = new Int32Array(values.length);
    let count = 0;
    let sum = 0;
    let truncated = 0;
    let flags = 0;
    for (let id = 0; id < values.length; id++) {
      const size = sign * values[id];
      if (size <= 0 || !accepted[groupOf[id]]) continue;
      all[count++] = id;
      sum += size;
      flags |= flagsOf[leaf[id]];
      if (flagsOf[leaf[id]] & TRUNCATED) truncated += size;
    }
    const ids = all.subarray(0, count);
    return { ids, sum, truncated, flags, ...prefixes.sumFunctions(ids, values) };
  }

  findFunctions() {
    const { places, names, prefixes } = this.profile;
    this.reached = prefixes.nodesOf(this.ids);
    const isSampled = prefixes.placesOf(this.reached);
    const hasSamples = new Uint8Array(names.length);
    this.languages = new Set();
    isSampled.forEach((sampled, place) => {
      if (!sampled) return;
      hasSamples[places.fn[place]] = 1;
      this.languages.add(places.language[place]);
    });
    this.functions = names.map((name, fn) => fn).filter((fn) => hasSamples[fn]);
    this.findModules(isSampled);
  }

  /* One function can be in several modules, and a filter may leave only some of them. */
  findModules(isSampled) {
    const { places } = this.profile;
    this.modules = [];
    isSampled.forEach((sampled, place) => {
      if (!sampled || !places.module[place]) return;
      this.modules[places.fn[place]] = (this.modules[places.fn[place]] || new Set()).add(places.module[place]);
    });
  }

  /* Returns the file names of the modules in which @fn has samples. */
  moduleNames(fn) {
    const paths = [...this.modules[fn] || []].map((module) => this.profile.texts[module]);
    return [...new Set(paths.map(baseName))].sort().join(", ");
  }

  /* Adds to the result of matchFunctions() the stacks that have any of its functions, and their sum. */
  search(found) {
    const stacks = this.profile.prefixes.stacksWith(found.functions);
    return { ...found, stacks, sum: this.ids.reduce((sum, id) => sum + stacks[id] * this.values[id], 0) };
  }

  /*
   * Returns the callers, callees and lines of @fn, each as a list of [function or place, sum], largest first. Like
   * pprof, it leaves out the calls of @fn to itself.
   */
  neighbours(fn) {
    const { prefixes, places, names } = this.profile;
    const { parent, place, subtreeEnd } = prefixes;
    const { reached } = this;
    const functionOf = places.fn;
    const sums = prefixes.sumNodes(this.ids, this.values);
    const callers = new Tally(names.length, subtreeEnd);
    const callees = new Tally(names.length, subtreeEnd);
    const lines = new Tally(functionOf.length, subtreeEnd);
    const lineOf = linesOf(places, fn);
    for (let node = 1; node < reached.length; node++) {
      if (!reached[node]) continue;
      const own = functionOf[place[node]];
      const caller = parent[node] ? functionOf[place[parent[node]]] : -1;
      if (caller === fn) callees.add(own, node, sums[node]);
      if (own === fn && caller >= 0) callers.add(caller, node, sums[node]);
      if (own === fn) lines.add(lineOf[place[node]], node, sums[node]);
    }
    const others = (tally) => tally.sorted().filter(([other]) => other !== fn);
    return {
      callers: others(callers),
      callees: others(callees),
      lines: lines.sorted().filter(([line]) => places.file[line]),
    };
  }

  /* Two ranges are compared per second, so their sums are fractions, in which equal sides may not cancel exactly. */
  rounded(value) {
    return !this.base ? value : Math.abs(value) < 1e-9 * this.whole ? 0 : Number(value.toPrecision(4));
  }

  value(value, signed = this.signed) {
    return formatValue(this.rounded(value), this.type.unit, signed) + (this.base && this.rounded(value) ? "/s" : "");
  }

  share(value) {
    return formatShare(this.rounded(value) && value, this.whole, this.signed);
  }

  amount(value) {
    return `${this.value(value)} (${this.share(value)})`;
  }
}

/* Sums nodes of a PrefixTree by key, in their order. A node is left out if one above it was added for its key. */
class Tally {
  constructor(size, subtreeEnd) {
    this.sums = new Float64Array(size);
    this.addedUntil = new Int32Array(size);
    this.subtreeEnd = subtreeEnd;
    this.keys = [];
  }

  add(key, node, value) {
    if (node < this.addedUntil[key]) return;
    if (!this.addedUntil[key]) this.keys.push(key);
    this.sums[key] += value;
    this.addedUntil[key] = this.subtreeEnd[node];
  }

  sorted() {
    return this.keys.map((key) => [key, this.sums[key]]).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  }
}

/* Returns, for each place in @fn, the first place with the same file and line. */
function linesOf(places, fn) {
  const lineOf = new Int32Array(places.fn.length);
  const firsts = new Map();
  for (let place = 0; place < lineOf.length; place++) {
    if (places.fn[place] !== fn) continue;
    const key = `${places.file[place]}:${places.line[place]}`;
    if (!firsts.has(key)) firsts.set(key, place);
    lineOf[place] = firsts.get(key);
  }
  return lineOf;
}

/*
 * Returns a profile in which each stack that has a language frame lacks the interpreter's native frames, as in the top
 * table. Returns @profile itself if no stack has both kinds.
 */
function foldInterpreter(profile) {
  const { flags, language } = profile.places;
  if (!flags.some((own) => own & INTERPRETER)) return profile;
  const frames = new Int32Array(profile.frames.length);
  const starts = new Int32Array(profile.starts.length);
  let end = 0;
  let deepest = 0;
  for (let id = 0; id < profile.count; id++) {
    const stack = profile.frames.subarray(profile.starts[id], profile.starts[id + 1]);
    const folds = stack.some((place) => language[place] && !(flags[place] & INTERPRETER));
    for (const place of stack) {
      if (!folds || !(flags[place] & INTERPRETER)) frames[end++] = place;
    }
    starts[id + 1] = end;
    deepest = Math.max(deepest, end - starts[id]);
  }
  if (end === frames.length) return profile;
  const folded = { ...profile, frames: frames.slice(0, end), starts, deepest };
  return { ...folded, prefixes: new PrefixTree(folded) };
}

/*
 * Returns the stacks with each run of a repeated cycle, such as a b a b a b, cut to its last round. Every function
 * keeps its total and its self time. For each frame, `repeats` has the number of rounds that it stands for.
 */
function foldRecursion(profile) {
  const LONGEST_CYCLE = 12;
  const functionOf = profile.places.fn;
  const frames = new Int32Array(profile.frames.length);
  const repeats = new Int32Array(profile.frames.length);
  const starts = new Int32Array(profile.starts.length);
  let end = 0;
  for (let id = 0; id < profile.count; id++) {
    for (let at = profile.starts[id]; at < profile.starts[id + 1]; at++) {
      repeats[end] = 1;
      frames[end++] = profile.frames[at];
      const longest = Math.min(LONGEST_CYCLE, (end - starts[id]) >> 1);
      for (let cycle = 1; cycle <= longest; cycle++) {
        let back = 1;
        while (back <= cycle && functionOf[frames[end - back]] === functionOf[frames[end - back - cycle]]) back++;
        if (back <= cycle) continue;
        end -= cycle;
        for (let kept = end - cycle; kept < end; kept++) {
          frames[kept] = frames[kept + cycle];
          repeats[kept] += repeats[kept + cycle];
        }
        break;
      }
    }
    starts[id + 1] = end;
  }
  return { frames, starts, repeats };
}
