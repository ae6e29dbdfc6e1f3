/*
 * The call tree, and its layout in rows. Both are built only as far as they are shown, because the whole tree of a
 * large profile has millions of nodes, and nearly all are narrower than a pixel.
 *
 * A node owns a range of `order`, which holds the stacks that pass through it. Finding its children sorts that range by
 * the next function.
 */
/* global INLINED */
/* exported Tree, TreeNode, Layout */
"use strict";

class TreeNode {
  constructor(parent, fn, place) {
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.fn = fn;
    this.place = place;
    this.from = this.to = 0;
    this.before = this.after = this.self = 0;
    this.isInlined = parent !== null;
    this.repeats = 1;
    this.children = null;
    this.search = null; /* partMatching() caches its last search in these two */
    this.matching = 0;
    this.isNoise = null; /* not yet known */
  }

  get weight() {
    return this.after + this.before;
  }

  get value() {
    return this.after - this.before;
  }

  add(value) {
    if (value < 0) this.before -= value;
    else this.after += value;
    this.to++;
  }
}

class Tree {
  /* If @origin is a function, and not -1, each stack starts at its first frame of that function. */
  constructor(selection, stacks, inverted, origin, ids = selection.ids) {
    const { count, places, names } = selection.profile;
    const { frames, starts } = stacks;
    this.selection = selection;
    this.stacks = stacks;
    this.origin = origin;
    this.step = inverted ? -1 : 1;
    this.first = new Int32Array(count);
    this.lengths = new Int32Array(count);
    this.order = new Int32Array(count);
    this.spare = new Int32Array(count);
    this.childIndexes = new Int32Array(count);
    this.childOf = new Int32Array(names.length).fill(-1);
    this.root = new TreeNode(null, -1, -1);
    for (const id of ids) {
      let length = starts[id + 1] - starts[id];
      let first = inverted ? starts[id + 1] - 1 : starts[id];
      for (; origin >= 0 && length && places.fn[frames[first]] !== origin; length--) first += this.step;
      if (origin >= 0 && !length) continue;
      this.first[id] = first;
      this.lengths[id] = length;
      this.order[this.root.to] = id;
      this.root.add(selection.values[id]);
    }
  }

  /* Returns the children, the largest first. In a difference, the largest change comes first. */
  childrenOf(node) {
    if (node.children) return node.children;
    const { order, first, lengths, step, childOf, childIndexes } = this;
    const { frames, repeats } = this.stacks;
    const { values, profile } = this.selection;
    const { fn: functionOf, flags } = profile.places;
    const children = [];
    for (let i = node.from; i < node.to; i++) {
      const id = order[i];
      if (lengths[id] === node.depth) {
        node.self += values[id];
        childIndexes[i] = -1;
        continue;
      }
      const at = first[id] + step * node.depth;
      const place = frames[at];
      const fn = functionOf[place];
      if (childOf[fn] < 0) childOf[fn] = children.push(new TreeNode(node, fn, place)) - 1;
      const child = children[childOf[fn]];
      childIndexes[i] = childOf[fn];
      child.add(values[id]);
      if (!(flags[place] & INLINED)) child.isInlined = false;
      if (repeats && repeats[at] > child.repeats) child.repeats = repeats[at];
    }
    for (const child of children) childOf[child.fn] = -1;
    this.distribute(node, children);
    node.children = children.sort((a, b) =>
      Math.abs(b.value) - Math.abs(a.value) || b.weight - a.weight ||
      (profile.names[a.fn] < profile.names[b.fn] ? -1 : 1));
    return children;
  }

  /* Gives each child its range. On entry, a child's `to` holds the size. Stacks that end at @node go last. */
  distribute(node, children) {
    const { order, spare, childIndexes } = this;
    let next = node.from;
    if (children.length === 1 && children[0].to === node.to - node.from) {
      children[0].from = node.from;
      children[0].to = node.to;
      return;
    }
    for (const child of children) {
      child.from = next;
      next += child.to;
      child.to = child.from;
    }
    for (let i = node.from; i < node.to; i++) {
      spare[childIndexes[i] < 0 ? next++ : children[childIndexes[i]].to++] = order[i];
    }
    order.set(spare.subarray(node.from, node.to), node.from);
  }

  /* These two describe the stack at @index in `order`. */
  depthAt(index) {
    return this.lengths[this.order[index]];
  }

  valueAt(index) {
    return Math.abs(this.selection.values[this.order[index]]);
  }

  layOut(zoom, width) {
    return new Layout(this, zoom, width);
  }

  /* Tells whether the change of @node is within sampling noise. */
  isNoise(node) {
    const { noise } = this.selection;
    if (node.isNoise === null) {
      const isTotal = node.to - node.from === this.selection.ids.length;
      const isLikeParent = node.parent && node.parent.isNoise !== null && node.parent.weight === node.weight;
      node.isNoise = noise !== null &&
        (isLikeParent ? node.parent.isNoise : noise.ofStacks(this.order.subarray(node.from, node.to), isTotal));
    }
    return node.isNoise;
  }

  deepestUnder(node) {
    let deepest = 0;
    for (let i = node.from; i < node.to; i++) deepest = Math.max(deepest, this.depthAt(i));
    return deepest;
  }

  partMatching(node, matches) {
    if (node.search !== matches) {
      node.search = matches;
      node.matching = 0;
      for (let i = node.from; i < node.to; i++) {
        if (matches.stacks[this.order[i]]) node.matching += this.valueAt(i);
      }
    }
    return node.matching / node.weight;
  }

  /*
   * Returns the heaviest node of @fn at or under @top, however narrow, or null. The weight of a child's stacks that
   * have @fn bounds every such node under it, so most children need no visit.
   */
  heaviestOf(fn, top) {
    const { order, first, lengths, step } = this;
    const { frames } = this.stacks;
    const { values, profile } = this.selection;
    const weights = new Float64Array(profile.count);
    for (let i = top.from; i < top.to; i++) {
      const id = order[i];
      let depth = Math.max(0, top.depth - 1);
      while (depth < lengths[id] && profile.places.fn[frames[first[id] + step * depth]] !== fn) depth++;
      if (depth < lengths[id]) weights[id] = Math.abs(values[id]);
    }
    const withBound = (node) => {
      let bound = 0;
      for (let i = node.from; i < node.to; i++) bound += weights[order[i]];
      return { node, bound };
    };
    let heaviest = null;
    for (const pending = [withBound(top)]; pending.length;) {
      const { node, bound } = pending.pop();
      if (bound <= (heaviest ? heaviest.weight : 0)) continue;
      if (node.fn === fn) heaviest = node;
      else this.childrenOf(node).map(withBound).sort((a, b) => a.bound - b.bound).forEach((next) => pending.push(next));
    }
    return heaviest;
  }

  /* Returns the places that @node stands for, as [place, weight], the heaviest first. */
  placesOf(node) {
    const weights = new Map();
    for (let i = node.from; i < node.to; i++) {
      const id = this.order[i];
      const place = this.stacks.frames[this.first[id] + this.step * (node.depth - 1)];
      weights.set(place, (weights.get(place) || 0) + this.valueAt(i));
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  /* Returns the path to @node for the URL: the keys of its functions, with runs written as KEY*COUNT. */
  pathOf(node) {
    const runs = [];
    for (; node.parent; node = node.parent) {
      if (runs.length && runs[runs.length - 1].fn === node.fn) runs[runs.length - 1].count++;
      else runs.push({ fn: node.fn, count: 1 });
    }
    const { keyOf } = this.selection.profile;
    return runs.reverse().map(({ fn, count }) => keyOf(fn) + (count > 1 ? `*${count}` : "")).join(".");
  }

  /*
   * Follows @path as far as this tree has it. A run in the path may be longer than in the tree, if recursion was folded
   * after the path was made.
   */
  nodeAt(path) {
    let node = this.root;
    for (const run of path.split(".")) {
      const [key, count = 1] = run.split("*");
      const fn = this.selection.profile.functionOf(key);
      for (let round = 0; round < count; round++) {
        const child = this.childrenOf(node).find((candidate) => candidate.fn === fn);
        if (!child && !round) return node;
        if (!child) break;
        node = child;
      }
    }
    return node;
  }
}

/* A box is {node, x, width}. A box that stands for children too narrow to draw has their number in `count`. */
class Layout {
  constructor(tree, zoom, width) {
    this.tree = tree;
    this.width = width;
    this.scale = width / zoom.weight;
    this.rows = [];
    for (let node = zoom; node; node = node.parent) this.rows.push(zoom.weight ? [{ node, x: 0, width, count: 0 }] : []);
    this.rows.reverse();
    this.isComplete = false;
    this.deepest = tree.deepestUnder(zoom);
  }

  get rowCount() {
    return this.isComplete ? this.rows.length : this.deepest + 1;
  }

  /* Lays out at least @rowCount rows, and continues for up to @milliseconds to learn where the graph ends. */
  grow(rowCount, milliseconds) {
    const deadline = performance.now() + milliseconds;
    while (!this.isComplete && (this.rows.length < rowCount || performance.now() < deadline)) {
      const row = [];
      for (const box of this.rows[this.rows.length - 1]) {
        if (!box.count) this.placeChildren(box, row);
      }
      if (row.length) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  /* Returns the first row that is not nearly filled by one frame. */
  firstFork() {
    let depth = 0;
    const width = this.rows[0].length ? this.rows[0][0].width : 0;
    while (depth < this.rows.length && this.rows[depth].some((box) => !box.count && box.width > 0.9 * width)) depth++;
    return depth;
  }

  placeChildren(box, row) {
    const NARROWEST = 2.5;
    const rest = { node: box.node, x: box.x, width: 0, count: 0 };
    for (const node of this.tree.childrenOf(box.node)) {
      const width = node.weight * this.scale;
      if (width >= NARROWEST) {
        row.push({ node, x: rest.x, width, count: 0 });
        rest.x += width;
      } else {
        rest.width += width;
        rest.count++;
      }
    }
    if (rest.width >= 1) row.push(rest);
  }
}
