/*
 * The stack chart: one thread's stacks in order of time. It is a Tree with a Layout, so a Graph shows it.
 *
 * A slot is the time that is drawn for one of the thread's samples. A node is a run of slots whose stacks agree down to
 * its depth.
 */
/* global INLINED, Tree, TreeNode, Layout, bisect */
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
    this.events.forEach((event, slot) => {
      this.sums[slot + 1] = this.sums[slot] + Math.abs(values[weightOf[event]]);
    });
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

class Chart extends Tree {
  constructor(selection, stacks, slots, range) {
    super(selection, stacks, false, -1, []);
    const count = slots.events.length;
    this.slots = slots;
    this.range = range;
    this.order = slots.stacks;
    this.first = stacks.starts;
    const from = bisect(0, count, (slot) => slots.until[slot] > range.since);
    this.root = this.nodeOf(null, from, bisect(from, count, (slot) => slots.since[slot] >= range.until));
  }

  depthAt(slot) {
    return this.slots.depths[slot];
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

  nodeOf(parent, from, to) {
    const { frames, starts, repeats } = this.stacks;
    const { fn, flags } = this.selection.profile.places;
    const at = parent && starts[this.order[from]] + parent.depth;
    const node = parent ? new TreeNode(parent, fn[frames[at]], frames[at]) : new TreeNode(null, -1, -1);
    node.from = from;
    node.to = to;
    node.after = this.sumOf(from, to);
    node.isInlined = Boolean(parent && flags[frames[at]] & INLINED);
    node.repeats = parent && repeats ? repeats[at] : 1;
    return node;
  }

  /* Returns the range of whole milliseconds that holds the samples of @node. */
  rangeOf(node) {
    const { since, until } = this.slots;
    if (!node.parent) return this.range;
    const start = Math.max(this.range.since, Math.floor(since[node.from]));
    return { since: start, until: Math.min(this.range.until, Math.max(start + 1, Math.floor(until[node.to - 1]))) };
  }

  rangeUnder({ x, width }) {
    const timeAt = (pixel) => this.range.since + pixel * (this.range.until - this.range.since) / this.layout.width;
    return { since: Math.floor(timeAt(x)), until: Math.ceil(timeAt(x + width)) };
  }

  /* The layout makes the nodes, since which runs it joins depends on its scale. This only finds the self time. */
  childrenOf(node) {
    if (node.children) return node.children;
    for (let slot = node.from; slot < node.to; slot++) node.self += this.depthAt(slot) === node.depth ? this.valueAt(slot) : 0;
    return node.children = [];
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
    const { range, slots: { since, until, shared, depths } } = this.tree;
    const scale = this.width / (range.until - range.since);
    const pause = NARROWEST / scale;
    let strip = null;
    for (let from = node.from, to = from + 1; from < node.to; from = to++) {
      if (depths[from] === node.depth) continue;
      while (to < node.to && shared[to] > node.depth && since[to] - until[to - 1] < WIDE_PAUSE / scale) to++;
      const x = Math.max(0, (since[from] - range.since) * scale);
      const width = Math.min(this.width, (until[to - 1] - range.since) * scale) - x;
      /* A run that stands alone is drawn however narrow it is, or a thread that seldom runs would show no stacks. */
      const isAlone = (from === this.tree.root.from || since[from] - until[from - 1] >= pause) &&
        (to === this.tree.root.to || since[to] - until[to - 1] >= pause);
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
