/*
 * The tree of the prefixes that stacks share. It has far fewer nodes than the stacks have frames, so sums over it are
 * quick enough to follow a drag on the timeline.
 *
 * Node 0 is the empty prefix, and every other node comes after its parent. `leaf` has the node of each stack.
 */
/* exported PrefixTree */
"use strict";

/* Returns how many frames each stack shares with the one before it. The stacks are sorted, so that is most of them. */
function sharedDepths({ count, frames, starts }) {
  const depths = new Int32Array(count);
  for (let id = 1; id < count; id++) {
    const previous = starts[id - 1];
    const start = starts[id];
    const most = Math.min(start - previous, starts[id + 1] - start);
    let depth = 0;
    while (depth < most && frames[previous + depth] === frames[start + depth]) depth++;
    depths[id] = depth;
  }
  return depths;
}

class PrefixTree {
  constructor(profile) {
    const { count, frames, starts, places, names } = profile;
    const depths = sharedDepths(profile);
    const size = 1 + frames.length - depths.reduce((sum, depth) => sum + depth, 0);
    const parent = this.parent = new Int32Array(size);
    const place = this.place = new Int32Array(size);
    /* A node has the flags of all of its frames. It is outermost if none of its callers has the same function. */
    const flags = this.flags = new Uint8Array(size);
    const isOutermost = this.isOutermost = new Uint8Array(size);
    const calls = new Int32Array(names.length);
    this.leaf = new Int32Array(count);
    this.functionOf = places.fn;
    this.functionCount = names.length;
    for (let id = 0, node = 0, depth = 0, next = 1; id < count; id++) {
      for (; depth > depths[id]; depth--, node = parent[node]) calls[places.fn[place[node]]]--;
      for (; depth < starts[id + 1] - starts[id]; depth++, node = next++) {
        parent[next] = node;
        place[next] = frames[starts[id] + depth];
        flags[next] = flags[node] | places.flags[place[next]];
        isOutermost[next] = calls[places.fn[place[next]]]++ ? 0 : 1;
      }
      this.leaf[id] = node;
    }
    this.scratch = new Float64Array(size);
  }

  /* Returns the sums of @values over the stacks @ids, for each function, as {self, total}. */
  sumFunctions(ids, values) {
    const { parent, place, isOutermost, leaf, functionOf } = this;
    const sums = this.scratch.fill(0);
    const self = new Float64Array(this.functionCount);
    const total = new Float64Array(this.functionCount);
    for (let i = 0; i < ids.length; i++) {
      const node = leaf[ids[i]];
      sums[node] += values[ids[i]];
      if (node) self[functionOf[place[node]]] += values[ids[i]];
    }
    for (let node = sums.length - 1; node > 0; node--) {
      if (!sums[node]) continue;
      sums[parent[node]] += sums[node];
      if (isOutermost[node]) total[functionOf[place[node]]] += sums[node];
    }
    return { self, total };
  }

  /* Marks the places that any of the stacks @ids has. */
  placesIn(ids) {
    const { parent, place, leaf } = this;
    const isReached = new Uint8Array(parent.length);
    const marks = new Uint8Array(this.functionOf.length);
    for (let i = 0; i < ids.length; i++) {
      for (let node = leaf[ids[i]]; node && !isReached[node]; node = parent[node]) isReached[node] = marks[place[node]] = 1;
    }
    return marks;
  }

  /* Marks the stacks that have any of the functions that @functions marks. */
  stacksWith(functions) {
    const { parent, place, leaf, functionOf } = this;
    const has = new Uint8Array(parent.length);
    const marks = new Uint8Array(leaf.length);
    for (let node = 1; node < has.length; node++) has[node] = has[parent[node]] | functions[functionOf[place[node]]];
    for (let id = 0; id < marks.length; id++) marks[id] = has[leaf[id]];
    return marks;
  }

  /* Returns the same tree for other stacks, whose nodes are @leaf. */
  withLeaves(leaf) {
    return Object.assign(Object.create(PrefixTree.prototype), this, { leaf });
  }
}
