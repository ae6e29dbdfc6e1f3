/*
 * The tree of the prefixes that stacks share. It has far fewer nodes than the stacks have frames, so sums over it are
 * quick enough to follow a drag on the timeline.
 *
 * Node 0 is the empty prefix. The nodes under each node follow it, up to its `subtreeEnd`. `leaf` has each stack's node.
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
    const ends = this.subtreeEnd = new Int32Array(size);
    for (let node = size - 1; node > 0; node--) {
      ends[node] = ends[node] || node + 1;
      ends[parent[node]] = ends[parent[node]] || ends[node];
    }
    this.scratch = new Float64Array(size);
  }

  /* Returns the sum of @values over the stacks @ids through each node. The result is valid until the next call. */
  sumNodes(ids, values) {
    const { parent, leaf } = this;
    const sums = this.scratch.fill(0);
    for (let i = 0; i < ids.length; i++) sums[leaf[ids[i]]] += values[ids[i]];
    for (let node = sums.length - 1; node > 0; node--) sums[parent[node]] += sums[node];
    return sums;
  }

  /* Returns those sums for each function, as {self, total}. */
  sumFunctions(ids, values) {
    const { isOutermost, place, leaf, functionOf } = this;
    const self = new Float64Array(this.functionCount);
    const total = new Float64Array(this.functionCount);
    if (!ids.length) return { self, total };
    const sums = this.sumNodes(ids, values);
    for (let node = 1; node < sums.length; node++) total[functionOf[place[node]]] += isOutermost[node] * sums[node];
    for (let i = 0; i < ids.length; i++) {
      if (leaf[ids[i]]) self[functionOf[place[leaf[ids[i]]]]] += values[ids[i]];
    }
    return { self, total };
  }

  /* Marks the nodes that any of the stacks @ids passes through. */
  nodesOf(ids) {
    const { parent, leaf } = this;
    const marks = new Uint8Array(parent.length);
    for (let i = 0; i < ids.length; i++) marks[leaf[ids[i]]] = 1;
    for (let node = marks.length - 1; node > 0; node--) marks[parent[node]] |= marks[node];
    return marks;
  }

  /* Marks the places of the nodes that @nodes marks. */
  placesOf(nodes) {
    const { place } = this;
    const marks = new Uint8Array(this.functionOf.length);
    for (let node = 1; node < nodes.length; node++) marks[place[node]] |= nodes[node];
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
