/*
 * Tells whether a change could be due to sampling alone. profile/noise.h states the rule, and flamegraph_noise.c embeds
 * its model for each sample type.
 */
/* exported NOISE_MARK, Noise, modelOfRanges */
"use strict";

/* This stands before a change that is within noise. */
const NOISE_MARK = "~ ";
/* Chance may pass for a change in fewer than one comparison out of this many. */
const NOISE_ODDS = 40;

/* With a period of 1, every event is a sample, unless the rate of samples had to be limited. */
function samplesEveryEvent({ period, values, countType }) {
  const totals = period === 1 ? values.map((column) => column.reduce((sum, value) => sum + value, 0)) : [];
  return totals.some((total, type) => type !== countType && total === totals[countType]);
}

/* Returns the model of @type for two ranges of @profile, whose amounts are per second, or null. */
function modelOfRanges(profile, type, range, base) {
  if (!profile.noiseModels[type]) return null;
  const { meanWeight, leastWeight, greatestWeight } = profile.noiseModels[type].current;
  const side = ({ since, until }) => {
    const factor = 1000 / (until - since);
    return {
      countOfSample: 1, meanWeight: meanWeight * factor, leastWeight: leastWeight * factor,
      greatestWeight: greatestWeight * factor,
    };
  };
  return { isExact: samplesEveryEvent(profile), current: side(range), base: side(base) };
}

class Noise {
  constructor(model, selection) {
    const { values, sides, profile } = selection;
    this.model = model;
    this.selection = selection;
    /* For each stack, this is its amount times the amount that one of its samples stands for. */
    this.weighted = new Float64Array(values.length);
    this.weightedFunctions = [model.base, model.current].map((bounds, side) => {
      const weight = this.weigh(sides[side].ids, bounds);
      const scaled = (sums) => sums.map((sum) => Math.abs(sum) * weight);
      /* Usually all samples weigh the same, which saves a pass over the stacks. */
      return weight ? { self: scaled(sides[side].self), total: scaled(sides[side].total) }
        : profile.prefixes.sumFunctions(sides[side].ids, this.weighted);
    });
    this.rowTests = 2 * selection.functions.length;
  }

  /* Fills in `weighted` for the stacks @ids of one side. Returns their common weight, or 0 if they have none. */
  weigh(ids, { countOfSample, meanWeight, leastWeight, greatestWeight }) {
    const { values, counts } = this.selection;
    let least = Infinity;
    let greatest = 0;
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      const amount = Math.abs(values[id]);
      const own = counts[id] ? amount / Math.abs(counts[id]) * Math.max(countOfSample, 1) : meanWeight;
      const weight = Math.min(Math.max(own, leastWeight), greatestWeight || Infinity);
      this.weighted[id] = amount * weight;
      least = Math.min(least, weight);
      greatest = Math.max(greatest, weight);
    }
    return greatest - least < 1e-9 * greatest ? greatest : 0;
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
    const [before, after] = this.selection.sides.map((sums) => Math.abs(sums[column][fn]));
    return this.isNoise(before, after, ...this.weightedFunctions.map((sums) => sums[column][fn]), this.rowTests);
  }

  ofTotal() {
    const { before, after, sides } = this.selection;
    return this.isNoise(before, after, ...sides.map(({ ids }) => ids.reduce((sum, id) => sum + this.weighted[id], 0)), 1);
  }
}
