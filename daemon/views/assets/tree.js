/* The call tree, which puts the amounts of a selection on a Shape, and its layout in rows. Both grow as they are shown. */
/* global RunningSums */
/* exported Tree, TreeNode, Layout */
"use strict";

class TreeNode {
  /* @branch is the node's part of a Shape. */
  constructor(parent, branch, before, after) {
    this.parent = parent;
    this.branch = branch;
    this.depth = branch.depth;
    this.fn = branch.fn;
    this.place = branch.place;
    this.before = before;
    this.after = after;
    this.made = null; /* the children that have been asked for, by their branches */
  }

  get weight() {
    return this.after + this.before;
  }

  get value() {
    return this.after - this.before;
  }
}

/* Only the latest tree of a shape may be used, since each changes the order on which the sums of the others rest. */
class Tree {
  constructor(selection, shape) {
    this.selection = selection;
    this.shape = shape;
    this.origin = shape.origin;
    this.step = shape.step;
    this.sides = this.bySide(selection.values);
    this.weightedSides = selection.noise ? this.bySide(selection.noise.weighted) : [];
    this.matches = null; /* partMatching() keeps the sums of its last search */
    this.matching = [];
    this.root = new TreeNode(null, shape.root, ...this.sides.map((side) => side.between(0, shape.root.to)));
  }

  /* Returns the sums of @amounts in the base and on the newer side. The base of two ranges is a second set of stacks. */
  bySide(amounts) {
    const { ids, values } = this.selection;
    const count = this.shape.first.length;
    const before = new Float64Array(count);
    const after = new Float64Array(count);
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      (values[id] < 0 ? before : after)[id < count ? id : id - count] += Math.abs(amounts[id]);
    }
    return [before, after].map((side) => new RunningSums(this.shape.order, side));
  }

  weightOf(id) {
    return this.sides[0].amounts[id] + this.sides[1].amounts[id];
  }

  branchesOf({ branch }) {
    if (!branch.children) {
      this.shape.expand(branch);
      for (const sums of [...this.sides, ...this.weightedSides, ...this.matching]) sums.refresh(branch.from, branch.to);
    }
    return branch.children;
  }

  /* Returns the children, the largest first. In a difference, the largest change comes first. */
  childrenOf(node) {
    return this.childrenFrom(node, 0).nodes;
  }

  /* Returns the children that weigh at least @least as `nodes`, in that order, and the `count` and `weight` of the rest. */
  childrenFrom(node, least) {
    const { names } = this.selection.profile;
    const [before, after] = this.sides;
    const found = { nodes: [], count: 0, weight: 0 };
    node.made = node.made || new Map();
    for (const branch of this.branchesOf(node)) {
      const amountBefore = before.between(branch.from, branch.to);
      const amountAfter = after.between(branch.from, branch.to);
      if (!amountBefore && !amountAfter) continue;
      if (amountBefore + amountAfter >= least) {
        if (!node.made.has(branch)) node.made.set(branch, new TreeNode(node, branch, amountBefore, amountAfter));
        found.nodes.push(node.made.get(branch));
      } else {
        found.count++;
        found.weight += amountBefore + amountAfter;
      }
    }
    found.nodes.sort((a, b) =>
      Math.abs(b.value) - Math.abs(a.value) || b.weight - a.weight || (names[a.fn] < names[b.fn] ? -1 : 1));
    return found;
  }

  selfOf(node) {
    const { from, to } = node.branch;
    const start = this.branchesOf(node).reduce((end, child) => Math.max(end, child.to), from);
    return this.sides[1].between(start, to) - this.sides[0].between(start, to);
  }

  layOut(zoom, width) {
    return new Layout(this, zoom, width);
  }

  /* Tells whether the change of @node is within sampling noise. */
  isNoise({ before, after, branch: { from, to } }) {
    const { noise } = this.selection;
    const isTotal = this.origin < 0 && before === this.root.before && after === this.root.after;
    return noise !== null && noise.isNoise(before, after, ...this.weightedSides.map((side) => side.between(from, to)),
      isTotal ? 1 : noise.rowTests);
  }

  deepestUnder({ branch }) {
    const { order, lengths } = this.shape;
    let deepest = 0;
    for (let i = branch.from; i < branch.to; i++) {
      if (lengths[order[i]] > deepest && this.weightOf(order[i])) deepest = lengths[order[i]];
    }
    return deepest;
  }

  partMatching({ branch, weight }, matches) {
    if (this.matches !== matches) {
      const amounts = new Float64Array(this.shape.first.length);
      for (let id = 0; id < amounts.length; id++) amounts[id] = matches.stacks[id] * this.weightOf(id);
      this.matches = matches;
      this.matching = [new RunningSums(this.shape.order, amounts)];
    }
    return this.matching[0].between(branch.from, branch.to) / weight;
  }

  /*
   * Returns the heaviest node of @fn at or under @top, however narrow, or null. The weight of a child's stacks that
   * have @fn bounds every such node under it, so most children need no visit.
   */
  heaviestOf(fn, top) {
    const { order, first, lengths, step, stacks: { frames } } = this.shape;
    const { profile } = this.selection;
    const weights = new Float64Array(first.length);
    for (let i = top.branch.from; i < top.branch.to; i++) {
      const id = order[i];
      let depth = Math.max(0, top.depth - 1);
      while (depth < lengths[id] && profile.places.fn[frames[first[id] + step * depth]] !== fn) depth++;
      if (depth < lengths[id]) weights[id] = this.weightOf(id);
    }
    const withBound = (node) => {
      let bound = 0;
      for (let i = node.branch.from; i < node.branch.to; i++) bound += weights[order[i]];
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
    const { order, first, step, stacks: { frames } } = this.shape;
    const weights = new Map();
    for (const id of order.subarray(node.branch.from, node.branch.to)) {
      const place = frames[first[id] + step * (node.depth - 1)];
      if (this.weightOf(id)) weights.set(place, (weights.get(place) || 0) + this.weightOf(id));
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
        const child = fn >= 0 && this.childrenOf(node).find((candidate) => candidate.fn === fn);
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
    const { nodes, count, weight } = this.tree.childrenFrom(box.node, NARROWEST / this.scale);
    let { x } = box;
    for (const node of nodes) {
      row.push({ node, x, width: node.weight * this.scale, count: 0 });
      x += node.weight * this.scale;
    }
    if (weight * this.scale >= 1) row.push({ node: box.node, x, width: weight * this.scale, count });
  }
}
