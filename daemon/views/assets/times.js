/*
 * The times of the samples, which flamegraph_times.c embeds, and the values of the stacks in a range of time.
 *
 * A time is a number of milliseconds from the origin. A range is {since, until} in whole milliseconds, and excludes
 * `until`. An event is a sample with a start, a stack and a weight. A weight has a length, which is 0 unless the sample
 * is a wait, and a value of each type.
 */
/* global numberReader, bisect, millisecondsIn */
/* exported Times, RangeValues, twice */
"use strict";

class Times {
  constructor(data, profile) {
    this.origin = data.origin; /* in milliseconds since 1970; 0 if the profile has no date */
    this.duration = data.duration;
    this.step = data.step; /* 0 unless the times were rounded to steps of this length */
    this.count = data.count;
    this.stackCount = profile.count;
    this.readWeights(data, profile.types);
    this.readEvents(data);
  }

  readWeights({ weights, weightCount }, types) {
    const next = numberReader(weights);
    this.lengths = new Float64Array(weightCount);
    this.values = types.map(() => new Float64Array(weightCount));
    for (let weight = 0; weight < weightCount; weight++) {
      this.lengths[weight] = next() / 1e6;
      for (const column of this.values) column[weight] = next() ? -next() : next();
    }
    /* A sample stands for its span, which is more than its length if it is an instant or a short wait that was picked. */
    const clock = ["wall", "cpu"].map((name) => types.findIndex((type) => type.name === name)).find((type) => type >= 0);
    const scale = clock === undefined || this.step ? 0 : millisecondsIn(types[clock].unit);
    this.spans = this.lengths.map((length, weight) => Math.max(length, scale && scale * this.values[clock][weight]));
  }

  readEvents({ events, count }) {
    const next = numberReader(events);
    const starts = this.starts = new Float64Array(count);
    const stackOf = this.stackOf = new Int32Array(count);
    const weightOf = this.weightOf = new Int32Array(count);
    const waits = [];
    let instantSpans = 0;
    for (let event = 0, time = 0; event < count; event++) {
      starts[event] = time += next();
      stackOf[event] = next();
      weightOf[event] = next();
      if (this.lengths[weightOf[event]]) waits.push(event);
      else instantSpans += this.spans[weightOf[event]];
    }
    this.waits = Int32Array.from(waits);
    /* This is the usual time between two samples of a running thread, or 0 if the samples are not of a clock. */
    this.period = instantSpans / (count - waits.length || 1);
  }

  firstFrom(time) {
    return bisect(0, this.count, (event) => this.starts[event] >= time);
  }

  /* Returns the value of @event in @range. A wait is divided and rounded exactly as profile_cut() does it. */
  valueIn(event, type, { since, until }) {
    const start = this.starts[event];
    const length = this.lengths[this.weightOf[event]];
    const value = this.values[type][this.weightOf[event]];
    if (!length) return start >= since && start < until ? value : 0;
    const size = Math.abs(value);
    const gathered = Math.round(size * Math.min(1, Math.max(0, (until - start) / length)));
    return Math.sign(value) * (gathered - Math.round(size * Math.min(1, Math.max(0, (since - start) / length))));
  }

  /* Adds to @sums each stack's value of @type from @since to @until, or subtracts it if @until is the earlier. */
  addCut(sums, type, since, until) {
    if (since === until) return;
    const sign = Math.sign(until - since);
    const range = { since: Math.min(since, until), until: Math.max(since, until) };
    const { starts, stackOf, weightOf, lengths, waits } = this;
    const values = this.values[type];
    const first = this.firstFrom(range.since);
    for (let i = 0; i < waits.length && waits[i] < first; i++) {
      const event = waits[i];
      if (starts[event] + lengths[weightOf[event]] <= range.since) continue;
      sums[stackOf[event]] += sign * this.valueIn(event, type, range);
    }
    for (let event = first, end = this.firstFrom(range.until); event < end; event++) {
      const weight = weightOf[event];
      const crosses = starts[event] + lengths[weight] > range.until;
      sums[stackOf[event]] += sign * (crosses ? this.valueIn(event, type, range) : values[weight]);
    }
  }
}

/*
 * Each stack's value in a range that changes. The parts of a range add up to it exactly, so a drag need only add and
 * subtract what its ends have passed over.
 */
class Cut {
  constructor(times) {
    this.times = times;
    this.sums = new Float64Array(times.stackCount);
    this.type = -1;
  }

  moveTo(type, { since, until }) {
    const { times, sums } = this;
    if (type !== this.type || Math.abs(since - this.since) + Math.abs(until - this.until) > until - since) {
      sums.fill(0);
      this.since = this.until = since;
    }
    times.addCut(sums, type, this.until, until);
    times.addCut(sums, type, since, this.since);
    Object.assign(this, { type, since, until });
    return sums;
  }
}

class RangeValues {
  /* With @comparesRates, the two sides of a difference are each divided by their length in seconds. */
  constructor(times, comparesRates) {
    this.cuts = [new Cut(times), new Cut(times)];
    this.comparesRates = comparesRates;
  }

  /* Returns each stack's value of @type in @range. With a @base, the negated values of that follow, to fit twice(). */
  of(type, range, base) {
    if (!base) return this.cuts[0].moveTo(type, range).slice();
    const count = this.cuts[0].sums.length;
    const values = new Float64Array(2 * count);
    [range, base].forEach((side, isBase) => {
      const sums = this.cuts[isBase].moveTo(type, side);
      const factor = (isBase ? -1 : 1) * (this.comparesRates ? 1000 / (side.until - side.since) : 1);
      for (let id = 0; id < count; id++) values[isBase * count + id] = factor * sums[id];
    });
    return values;
  }
}

function repeated(array) {
  const both = new array.constructor(2 * array.length);
  both.set(array);
  both.set(array, array.length);
  return both;
}

/*
 * Returns a profile that has each stack of @profile a second time, for the base of a difference between two ranges. The
 * second stacks have only groups and prefixes, and no frames.
 */
function twice(profile) {
  const { count, groupOf, prefixes } = profile;
  return {
    ...profile,
    isDifference: true,
    count: 2 * count,
    groupOf: repeated(groupOf),
    prefixes: prefixes.withLeaves(repeated(prefixes.leaf)),
  };
}
