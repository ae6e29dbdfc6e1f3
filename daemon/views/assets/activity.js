/*
 * Activity over time: the values of the samples, summed in bins and stacked by kind.
 *
 * A kind is a thread's state, or in a profile without states, whether the sample was in the kernel. The stacks that a
 * search matches are a kind of their own, at the bottom.
 */
/* global KERNEL, KERNEL_HUE, STATE_HUES, millisecondsIn, formatValue, formatShare */
/* exported KINDS, Activity, kindColour */
"use strict";

const KINDS = [
  "matching", "user", "kernel", "running", "runnable", "throttled", "io", "blocked", "stopped", "sleeping",
];
const [MATCHING, IN_USER, IN_KERNEL, RUNNING] = KINDS.keys();

function kindColour(kind, theme) {
  if (kind === MATCHING) return theme.marked;
  const hue = kind === RUNNING || kind === IN_USER ? 30 : kind === IN_KERNEL ? KERNEL_HUE : STATE_HUES[`[${KINDS[kind]}]`];
  /* Most threads sleep for most of the time, so sleep is the palest kind. */
  return KINDS[kind] === "sleeping" ? `hsl(${hue},${theme.asleep})` : `hsl(${hue},${theme.awake})`;
}

class Activity {
  /* @marked marks the stacks that match, or is null. The bins divide @view, which is @width pixels wide. */
  constructor(profile, times, type, marked, view, width) {
    const { frames, starts, places, groups, groupOf } = profile;
    const ofGroup = groups.map(({ state }) => Math.max(RUNNING, KINDS.indexOf(state)));
    this.hasStates = groups.some(({ state }) => state);
    this.kindOf = new Uint8Array(profile.count).map((zero, id) => {
      if (marked && marked[id]) return MATCHING;
      if (this.hasStates) return ofGroup[groupOf[id]];
      const isKernel = starts[id + 1] > starts[id] && places.flags[frames[starts[id + 1] - 1]] & KERNEL;
      return isKernel ? IN_KERNEL : IN_USER;
    });
    this.times = times;
    this.groupOf = groupOf;
    this.values = times.values[type];
    this.type = profile.types[type];
    /* A sum of times per time is a number of CPUs or threads. This is the value of one, for a millisecond. */
    this.oneThread = millisecondsIn(this.type.unit) && 1 / millisecondsIn(this.type.unit);
    this.hasMarks = marked !== null;
    this.view = view;
    this.width = width;
    /* Bins shorter than a few periods would show the chance of sampling more than the program. */
    const length = view.until - view.since;
    const pixels = Math.min(8, Math.max(2, (times.period ? 5 * times.period : 1) * width / length));
    this.binCount = Math.max(1, Math.round(width / pixels));
    this.binLength = length / this.binCount;
  }

  /*
   * Returns the bins of @events, or of all events if that is null, in the groups that @accepted marks. The result has a
   * row of `sums` for each kind, the highest total of a bin as `peak`, and the `kinds` that occur.
   */
  bin(events, accepted) {
    const { starts, stackOf, weightOf, lengths, spans, count } = this.times;
    const { binCount, values, kindOf, groupOf, view: { since } } = this;
    const scale = 1 / this.binLength;
    const stride = binCount + 1;
    const sums = new Float64Array(KINDS.length * stride);
    /* A long wait adds the same to many bins, so only the two changes of that level are noted. */
    const changes = new Float64Array(sums.length);
    let present = 0;
    for (let i = 0, end = events ? events.length : count; i < end; i++) {
      const event = events ? events[i] : i;
      const weight = weightOf[event];
      const span = (spans[weight] || 1) * scale;
      /* A sample is spread over the time that it stands for, around its own middle. */
      const left = (starts[event] + (lengths[weight] || 1) / 2 - since) * scale - span / 2;
      const from = left > 0 ? left : 0;
      const to = left + span < binCount ? left + span : binCount;
      if (from >= to || !values[weight] || !accepted[groupOf[stackOf[event]]]) continue;
      const kind = kindOf[stackOf[event]];
      const level = Math.abs(values[weight]) / span;
      const first = kind * stride + (from | 0);
      const last = kind * stride + (to | 0);
      present |= 1 << kind;
      if (first === last) {
        sums[first] += level * (to - from);
        continue;
      }
      sums[first] += level * ((from | 0) + 1 - from);
      sums[last] += level * (to - (to | 0));
      changes[first + 1] += level;
      changes[last] -= level;
    }
    const kinds = [...KINDS.keys()].filter((kind) => present & 1 << kind);
    const totals = new Float64Array(binCount);
    for (const kind of kinds) {
      for (let bin = 0, level = 0, at = kind * stride; bin < binCount; bin++, at++) {
        level += changes[at];
        totals[bin] += sums[at] += level > 1e-6 ? level : 0;
      }
    }
    const rows = KINDS.map((name, kind) => sums.subarray(kind * stride, (kind + 1) * stride));
    return { sums: rows, totals, kinds, peak: Math.max(...totals) };
  }

  /* Draws @bins upwards from @bottom. A bin whose total is @full or more fills @height. */
  draw(context, theme, bins, bottom, height, full) {
    const ratio = window.devicePixelRatio;
    const edge = (bin) => Math.round(bin * this.width / this.binCount * ratio) / ratio;
    const stacked = new Float64Array(this.binCount);
    for (const kind of bins.kinds) {
      context.fillStyle = kindColour(kind, theme);
      context.globalAlpha = this.hasMarks && kind !== MATCHING ? 0.35 : 1;
      context.beginPath();
      for (let bin = 0; bin < this.binCount; bin++) {
        if (!bins.sums[kind][bin]) continue;
        /* A single sample must not vanish beside a high peak. */
        const size = Math.max(stacked[bin] ? 0 : 1, height * bins.sums[kind][bin] / Math.max(full, bins.totals[bin]));
        stacked[bin] += size;
        context.rect(edge(bin), bottom - stacked[bin], edge(bin + 1) - edge(bin), size);
      }
      context.fill();
    }
    context.globalAlpha = 1;
  }

  /* Formats the @sum of a bin as a rate. */
  rate(sum) {
    if (!this.oneThread) return `${formatValue(Number((1000 * sum / this.binLength).toPrecision(3)), this.type.unit)}/s`;
    const threads = sum / this.binLength / this.oneThread;
    const decimals = threads > 0 && threads < 0.02 ? 4 : threads < 2 ? 2 : threads < 20 ? 1 : 0;
    return `${threads.toFixed(decimals)} ${this.type.name === "cpu" ? "CPUs" : "threads"}`;
  }

  /* Returns a tooltip's facts about the bin at @x. */
  facts(bins, x) {
    const bin = Math.min(this.binCount - 1, Math.floor(x * this.binCount / this.width));
    const total = bins.totals[bin];
    const parts = bins.kinds.filter((kind) => bins.sums[kind][bin] && (this.hasStates || bins.kinds.length > 1));
    return [[this.type.name, this.rate(total)],
      ...parts.map((kind) => [KINDS[kind], formatShare(bins.sums[kind][bin], total)])];
  }
}
