/*
 * Computes sums over the stacks that the filters leave. A function or line counts once for each stack, however often
 * the stack has it.
 */
/* global TRUNCATED, INTERPRETER, baseName, formatValue, formatShare */
/* exported StackSelection, foldInterpreter, foldRecursion */
"use strict";

class StackSelection {
  constructor(profile, type, acceptsGroup) {
    this.profile = profile;
    this.type = profile.types[type] || { name: "samples", unit: "count" };
    /* A negative value belongs to the base of a difference. */
    this.values = profile.values[type] || new Float64Array(0);
    this.signed = profile.isDifference || this.values.some((value) => value < 0);
    this.before = this.after = 0;

    const accepted = profile.groups.map(acceptsGroup);
    const ids = new Int32Array(profile.count);
    let count = 0;
    this.values.forEach((value, id) => {
      if (!value || !accepted[profile.groupOf[id]]) return;
      ids[count++] = id;
      if (value < 0) this.before -= value;
      else this.after += value;
    });
    this.ids = ids.subarray(0, count);
    this.whole = profile.isDifference ? this.before || this.after : this.before + this.after;
    this.sumFunctions();
  }

  sumFunctions() {
    const { frames, starts, places, names } = this.profile;
    const { fn: functionOf, flags: flagsOf } = places;
    const total = new Float64Array(names.length);
    const lastStack = new Int32Array(names.length).fill(-1);
    const isSampled = new Uint8Array(functionOf.length);
    this.self = new Float64Array(names.length);
    this.total = total;
    this.truncatedBefore = this.truncatedAfter = this.flags = 0;
    for (const id of this.ids) {
      const value = this.values[id];
      const end = starts[id + 1];
      let flags = 0;
      for (let at = starts[id]; at < end; at++) {
        const fn = functionOf[frames[at]];
        flags |= flagsOf[frames[at]];
        isSampled[frames[at]] = 1;
        if (lastStack[fn] !== id) total[fn] += value;
        lastStack[fn] = id;
      }
      if (end > starts[id]) this.self[functionOf[frames[end - 1]]] += value;
      if (flags & TRUNCATED && value > 0) this.truncatedAfter += value;
      if (flags & TRUNCATED && value < 0) this.truncatedBefore -= value;
      this.flags |= flags;
    }
    this.functions = names.map((name, fn) => fn).filter((fn) => lastStack[fn] >= 0);
    this.findModules(isSampled);
    this.languages = new Set(places.language.filter((language, place) => isSampled[place]));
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
    const { functions } = found;
    const stacks = new Uint8Array(this.profile.count);
    const { frames, starts } = this.profile;
    const functionOf = this.profile.places.fn;
    let sum = 0;
    for (const id of this.ids) {
      const end = starts[id + 1];
      let at = starts[id];
      while (at < end && !functions[functionOf[frames[at]]]) at++;
      if (at === end) continue;
      stacks[id] = 1;
      sum += this.values[id];
    }
    return { ...found, stacks, sum };
  }

  /*
   * Returns the callers, callees and lines of @fn, each as a list of [function or place, sum], largest first. Like
   * pprof, it leaves out the calls of @fn to itself.
   */
  neighbours(fn) {
    const { frames, starts, places, names } = this.profile;
    const functionOf = places.fn;
    const callers = new Tally(names.length);
    const callees = new Tally(names.length);
    const lines = new Tally(functionOf.length);
    const lineOf = linesOf(places, fn);
    for (const id of this.ids) {
      const value = this.values[id];
      const start = starts[id];
      const end = starts[id + 1];
      for (let at = start; at < end; at++) {
        if (functionOf[frames[at]] !== fn) continue;
        if (at > start) callers.add(functionOf[frames[at - 1]], id, value);
        if (at + 1 < end) callees.add(functionOf[frames[at + 1]], id, value);
        lines.add(lineOf[frames[at]], id, value);
      }
    }
    const others = (tally) => tally.sorted().filter(([other]) => other !== fn);
    return {
      callers: others(callers),
      callees: others(callees),
      lines: lines.sorted().filter(([place]) => places.file[place]),
    };
  }

  value(value) {
    return formatValue(value, this.type.unit, this.signed);
  }

  share(value) {
    return formatShare(value, this.whole, this.signed);
  }

  amount(value) {
    return `${this.value(value)} (${this.share(value)})`;
  }
}

class Tally {
  constructor(size) {
    this.sums = new Float64Array(size);
    this.lastStack = new Int32Array(size).fill(-1);
    this.keys = [];
  }

  add(key, stack, value) {
    if (this.lastStack[key] < 0) this.keys.push(key);
    if (this.lastStack[key] !== stack) this.sums[key] += value;
    this.lastStack[key] = stack;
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
  return end === frames.length ? profile : { ...profile, frames: frames.slice(0, end), starts, deepest };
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
