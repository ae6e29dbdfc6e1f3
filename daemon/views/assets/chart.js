/*
 * The stack chart: one thread's stacks in order of time. It has the methods of a Tree that a Graph needs to show it.
 *
 * A slot is the time that is drawn for one of the thread's samples. A node is a run of slots whose stacks agree down to
 * its depth.
 */
/* global INLINED, TreeNode, Layout, bisect */
/* exported Slots, Chart */
"use strict";

/* Samples of a running thread come unevenly. A pause of up to this many of their spans is still taken as running. */
const LONGEST_PAUSE = 2.5;

class Slots {
  /* Takes those of a thread's @events that have a value of @type, in the groups that @accepted marks. */
  constructor(profile, stacks, times, events, type, accepted) {
    const { stackOf, weightOf } = times;
    const values = times.values[type];
    this.times = times;
    this.type = type;
    this.events = events.filter((event) => values[weightOf[event]] && accepted[profile.groupOf[stackOf[event]]]);
    this.place();
    this.stacks = this.events.map((event) => stackOf[event]);
    /* `sums` has the total of the values before each slot. */
    this.sums = new Float64Array(this.events.length + 1);
    for (let slot = 0; slot < this.events.length; slot++) {
      this.sums[slot + 1] = this.sums[slot] + Math.abs(values[weightOf[this.events[slot]]]);
    }
    this.findShared(stacks, profile.places.fn);
  }

  /* Gives the slots their times. Samples of one millisecond share it, and a wait among them must be the last. */
  place() {
    const { starts, weightOf, lengths, spans, step } = this.times;
    const { events } = this;
    const since = this.since = new Float64Array(events.length);
    const until = this.until = new Float64Array(events.length);
    for (let first = 0, end = 1; first < events.length; first = end++) {
      while (end < events.length && starts[events[end]] === starts[events[first]]) end++;
      const tied = end - first > 1 && this.times.waits.length ? events.subarray(first, end) : null;
      if (tied) tied.sort((a, b) => lengths[weightOf[a]] - lengths[weightOf[b]] || a - b);
      for (let slot = first; slot < end; slot++) {
        since[slot] = starts[events[slot]] + (step || 1) * (slot - first) / (end - first);
      }
    }
    events.forEach((event, slot) => {
      const span = spans[weightOf[event]] || 1;
      const next = slot + 1 < events.length ? since[slot + 1] : Infinity;
      const isExact = span - lengths[weightOf[event]] < 1;
      const reach = 1 + (isExact && lengths[weightOf[event]] ? span : LONGEST_PAUSE * span);
      until[slot] = next - starts[event] <= reach ? next : Math.max(starts[event] + span, since[slot] + 0.01);
    });
  }

  /* Notes how many functions, from the root, each slot's stack has in common with the one before it. */
  findShared({ frames, starts }, functionOf) {
    const { stacks } = this;
    this.shared = new Int32Array(stacks.length);
    this.depths = stacks.map((id) => starts[id + 1] - starts[id]);
    for (let slot = 1; slot < stacks.length; slot++) {
      const a = starts[stacks[slot - 1]];
      const b = starts[stacks[slot]];
      const most = Math.min(this.depths[slot - 1], this.depths[slot]);
      let depth = a === b ? most : 0;
      while (depth < most && functionOf[frames[a + depth]] === functionOf[frames[b + depth]]) depth++;
      this.shared[slot] = depth;
    }
  }
}

class Chart {
  constructor(selection, stacks, slots, range) {
    const count = slots.events.length;
    const from = bisect(0, count, (slot) => slots.until[slot] > range.since);
    Object.assign(this, { selection, stacks, slots, range, origin: -1, step: 1 });
    this.root = this.nodeOf(null, from, bisect(from, count, (slot) => slots.since[slot] >= range.until));
  }

  valueAt(slot) {
    const { times, events, type } = this.slots;
    return Math.abs(times.valueIn(events[slot], type, this.range));
  }

  /* Only the first and the last slot of a run can lie partly outside the range. */
  sumOf(from, to) {
    const { sums } = this.slots;
    if (to - from < 2) return from < to ? this.valueAt(from) : 0;
    return this.valueAt(from) + sums[to - 1] - sums[from + 1] + this.valueAt(to - 1);
  }

  frameAt(slot, depth) {
    return this.stacks.starts[this.slots.stacks[slot]] + depth - 1;
  }

  nodeOf(parent, from, to) {
    const { frames, repeats } = this.stacks;
    const { fn, flags } = this.selection.profile.places;
    if (!parent) return new TreeNode(null, { depth: 0, fn: -1, place: -1, from, to, repeats: 1 }, 0, this.sumOf(from, to));
    const at = this.frameAt(from, parent.depth + 1);
    const place = frames[at];
    return new TreeNode(parent, {
      depth: parent.depth + 1, fn: fn[place], place, from, to, repeats: repeats ? repeats[at] : 1,
      isInlined: Boolean(flags[place] & INLINED),
    }, 0, this.sumOf(from, to));
  }

  /* Returns the range of whole milliseconds that holds the samples of @node. */
  rangeOf(node) {
    const { since, until } = this.slots;
    if (!node.parent) return this.range;
    const start = Math.max(this.range.since, Math.floor(since[node.branch.from]));
    return { since: start, until: Math.min(this.range.until, Math.max(start + 1, Math.floor(until[node.branch.to - 1]))) };
  }

  rangeUnder({ x, width }) {
    const timeAt = (pixel) => this.range.since + pixel * (this.range.until - this.range.since) / this.layout.width;
    return { since: Math.floor(timeAt(x)), until: Math.ceil(timeAt(x + width)) };
  }

  selfOf({ depth, branch: { from, to } }) {
    let self = 0;
    for (let slot = from; slot < to; slot++) self += this.slots.depths[slot] === depth ? this.valueAt(slot) : 0;
    return self;
  }

  placesOf({ depth, branch: { from, to } }) {
    const weights = new Map();
    for (let slot = from; slot < to; slot++) {
      const place = this.stacks.frames[this.frameAt(slot, depth)];
      weights.set(place, (weights.get(place) || 0) + this.valueAt(slot));
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  /* A line along a part of a frame would read as a stretch of time, so a search draws none. */
  partMatching() {
    return 0;
  }

  deepestUnder({ branch: { from, to } }) {
    const { depths } = this.slots;
    let deepest = 0;
    for (let slot = from; slot < to; slot++) deepest = Math.max(deepest, depths[slot]);
    return deepest;
  }

  isNoise() {
    return false;
  }

  heaviestOf(fn) {
    this.layout.grow(Infinity, 0);
    return this.layout.rows.flat().filter((box) => !box.count && box.node.fn === fn)
      .reduce((widest, box) => (widest && widest.width >= box.width ? widest : box), { width: 0, node: null }).node;
  }

  layOut(zoom, width) {
    return this.layout = new ChartLayout(this, this.root, width);
  }
}

class ChartLayout extends Layout {
  /*
   * A run ends where the stacks differ, or at a wide pause. It goes on across a narrow one, since a thread that shares its
   * CPU would otherwise be cut into slivers without room for names. Adjacent narrow runs form a strip.
   */
  placeChildren({ node }, row) {
    const NARROWEST = 1.5;
    const WIDE_PAUSE = 16;
    const { range, root, slots: { since, until, shared, depths } } = this.tree;
    const { depth, to: end } = node.branch;
    const scale = this.width / (range.until - range.since);
    const pause = NARROWEST / scale;
    let strip = null;
    for (let { from } = node.branch, to = from + 1; from < end; from = to++) {
      if (depths[from] === depth) continue;
      while (to < end && shared[to] > depth && since[to] - until[to - 1] < WIDE_PAUSE / scale) to++;
      const x = Math.max(0, (since[from] - range.since) * scale);
      const width = Math.min(this.width, (until[to - 1] - range.since) * scale) - x;
      /* A run that stands alone is drawn however narrow it is, or a thread that seldom runs would show no stacks. */
      const isAlone = (from === root.branch.from || since[from] - until[from - 1] >= pause) &&
        (to === root.branch.to || since[to] - until[to - 1] >= pause);
      if (width >= NARROWEST || isAlone) {
        row.push({ node: this.tree.nodeOf(node, from, to), x, width: Math.max(width, NARROWEST), count: 0 });
        strip = null;
      } else if (strip && x - strip.x - strip.width < 1) {
        strip.width = x + width - strip.x;
        strip.count++;
      } else {
        row.push(strip = { node, x, width, count: 1 });
      }
    }
  }
}
