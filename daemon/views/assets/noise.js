/*
 * Tells whether a change could be due to sampling alone. profile/noise.h states the rule, and flamegraph.c embeds its
 * model for each sample type.
 */
/* exported NOISE_MARK, Noise, modelOfRanges */
"use strict";

/* This stands before a change that is within noise. */
const NOISE_MARK = "~ ";
/* Chance may pass for a change in fewer than one comparison out of this many. */
const NOISE_ODDS = 40;

/* Returns the model for two ranges of the profile whose model is @model. Their amounts are per second. */
function modelOfRanges(model, range, base) {
  const { meanWeight, leastWeight, greatestWeight } = model.current;
  const side = ({ since, until }) => {
    const factor = 1000 / (until - since);
    return {
      countOfSample: 1, meanWeight: meanWeight * factor, leastWeight: leastWeight * factor,
      greatestWeight: greatestWeight * factor,
    };
  };
  return { isExact: model.isExact, current: side(range), base: side(base) };
}

class Noise {
  constructor(model, selection) {
    const { ids, values, counts, profile } = selection;
    this.model = model;
    this.selection = selection;
    /* For each stack, this is its amount times the amount that one of its samples stands for. */
    this.weighted = new Float64Array(values.length);
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      const side = values[id] < 0 ? model.base : model.current;
      const amount = Math.abs(values[id]);
      const own = counts[id] ? amount / Math.abs(counts[id]) * Math.max(side.countOfSample, 1) : side.meanWeight;
      this.weighted[id] = amount * Math.min(Math.max(own, side.leastWeight), side.greatestWeight || Infinity);
    }
    const sides = [ids.filter((id) => values[id] < 0), ids.filter((id) => values[id] > 0)];
    this.amounts = sides.map((side) => profile.prefixes.sumFunctions(side, values));
    this.weights = sides.map((side) => profile.prefixes.sumFunctions(side, this.weighted));
    this.rowTests = 2 * selection.functions.length;
  }

  isNoise(before, after, weightedBefore, weightedAfter, tests) {
    const { isExact, current, base } = this.model;
    if (Math.abs(after - before) <= 1e-9 * after) return true;
    if (isExact) return false;
    const ratio = current.meanWeight / base.meanWeight;
    const weightAfter = after ? weightedAfter / after : weightedBefore / before * ratio;
    const weightBefore = before ? weightedBefore / before : weightAfter / ratio;
    const a = after / weightAfter;
    const b = before / weightBefore;
    const perWeight = (a + b) / (weightAfter + weightBefore);
    const evidence = (a && a * Math.log(a / (perWeight * weightBefore))) +
      (b && b * Math.log(b / (perWeight * weightAfter)));
    return !(evidence > Math.log(NOISE_ODDS * tests));
  }

  /* @column is "self" or "total". */
  ofFunction(fn, column) {
    const [before, after] = this.amounts.map((sums) => Math.abs(sums[column][fn]));
    return this.isNoise(before, after, ...this.weights.map((sums) => sums[column][fn]), this.rowTests);
  }

  /* Judges the sum of the stacks @ids. Unless that is the selection's total, it is one test among those of the rows. */
  ofStacks(ids, isTotal) {
    const { weighted, selection: { values } } = this;
    let [before, after, weightedBefore, weightedAfter] = [0, 0, 0, 0];
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      if (values[id] < 0) {
        before -= values[id];
        weightedBefore += weighted[id];
      } else {
        after += values[id];
        weightedAfter += weighted[id];
      }
    }
    return this.isNoise(before, after, weightedBefore, weightedAfter, isTotal ? 1 : this.rowTests);
  }
}
