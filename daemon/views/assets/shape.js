/*
 * The shape of the call tree, without any amounts, so that one shape serves all ranges of time. It is built only as far
 * as it is shown, because the whole tree of a large profile has millions of nodes, and nearly all are narrower than a
 * pixel.
 *
 * A branch owns a range of `order`, which holds the stacks that pass through it. Finding its children sorts that range by
 * the next function.
 */
/* global INLINED */
/* exported Shape, RunningSums */
"use strict";

class Branch {
  constructor(depth, fn, place) {
    this.depth = depth;
    this.fn = fn;
    this.place = place;
    this.from = this.to = 0;
    this.isInlined = depth > 0;
    this.repeats = 1;
    this.children = null;
  }
}

class Shape {
  /*
   * Takes the stacks of the groups that @accepted marks, if they have one of @values. If @origin is a function, and not
   * -1, each stack starts at its first frame of that function.
   */
  constructor(profile, stacks, accepted, values, inverted, origin) {
    const { count, places, names, groupOf } = profile;
    const { frames, starts } = stacks;
    const order = new Int32Array(count);
    this.places = places;
    this.stacks = stacks;
    this.origin = origin;
    this.step = inverted ? -1 : 1;
    this.first = new Int32Array(count);
    this.lengths = new Int32Array(count);
    this.spare = new Int32Array(count);
    this.childIndexes = new Int32Array(count);
    this.childOf = new Int32Array(names.length).fill(-1);
    this.root = new Branch(0, -1, -1);
    for (let id = 0; id < count; id++) {
      if (!values[id] || !accepted[groupOf[id]]) continue;
      let length = starts[id + 1] - starts[id];
      let first = inverted ? starts[id + 1] - 1 : starts[id];
      for (; origin >= 0 && length && places.fn[frames[first]] !== origin; length--) first += this.step;
      if (origin >= 0 && !length) continue;
      this.first[id] = first;
      this.lengths[id] = length;
      order[this.root.to++] = id;
    }
    this.order = order.subarray(0, this.root.to);
  }

  /* Finds the children of @branch, which changes the order of its stacks. */
  expand(branch) {
    const { order, first, lengths, step, childOf, childIndexes } = this;
    const { frames, repeats } = this.stacks;
    const { fn: functionOf, flags } = this.places;
    const children = branch.children = [];
    for (let i = branch.from; i < branch.to; i++) {
      const id = order[i];
      if (lengths[id] === branch.depth) {
        childIndexes[i] = -1;
        continue;
      }
      const at = first[id] + step * branch.depth;
      const place = frames[at];
      const fn = functionOf[place];
      if (childOf[fn] < 0) childOf[fn] = children.push(new Branch(branch.depth + 1, fn, place)) - 1;
      const child = children[childOf[fn]];
      childIndexes[i] = childOf[fn];
      child.to++;
      if (!(flags[place] & INLINED)) child.isInlined = false;
      if (repeats && repeats[at] > child.repeats) child.repeats = repeats[at];
    }
    for (const child of children) childOf[child.fn] = -1;
    this.distribute(branch, children);
  }

  /* Gives each child its range. On entry, a child's `to` holds the size. Stacks that end at @branch go last. */
  distribute(branch, children) {
    const { order, spare, childIndexes } = this;
    let next = branch.from;
    if (children.length === 1 && children[0].to === branch.to - branch.from) {
      children[0].from = branch.from;
      children[0].to = branch.to;
      return;
    }
    for (const child of children) {
      child.from = next;
      next += child.to;
      child.to = child.from;
    }
    for (let i = branch.from; i < branch.to; i++) {
      spare[childIndexes[i] < 0 ? next++ : children[childIndexes[i]].to++] = order[i];
    }
    order.set(spare.subarray(branch.from, branch.to), branch.from);
  }
}

/* Gives the sum of @amounts, which has one for each stack and none below 0, over any range of @order at once. */
class RunningSums {
  constructor(order, amounts) {
    this.order = order;
    this.amounts = amounts;
    this.sums = new Float64Array(order.length + 1);
    this.refresh(0, order.length + 1);
  }

  /* Must be called after the order has changed within a range. */
  refresh(from, to) {
    const { order, amounts, sums } = this;
    for (let i = from + 1; i < to; i++) sums[i] = sums[i - 1] + amounts[order[i - 1]];
  }

  /* Adding in another order rounds differently, which must not give a sum to a range that has none. */
  between(from, to) {
    const sum = this.sums[to] - this.sums[from];
    if (sum > 1e-9 * this.sums[to] || !sum) return sum;
    return this.order.subarray(from, to).reduce((total, id) => total + this.amounts[id], 0);
  }
}
