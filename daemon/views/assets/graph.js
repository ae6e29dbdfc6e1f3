/*
 * Shows the flame graph and handles its input. The canvas is only as tall as its window, and is redrawn on scrolling.
 */
/* global KERNEL, INLINED, TRUNCATED, INTERPRETER, ROW_HEIGHT, byId, element, formatShare, factList, showTooltip */
/* exported Graph */
"use strict";

const GRAPH_MARGIN = 6;

class Graph {
  constructor(painter, onZoom) {
    this.painter = painter;
    this.onZoom = onZoom;
    this.window = byId("graph");
    this.canvas = byId("canvas");
    this.tooltip = byId("tooltip");
    this.scene = null;
    this.cursor = null; /* the node that keys act on; null if the graph lacks the selected function */
    this.hovered = null;
    this.status = null; /* what the line under the graph describes */

    this.window.addEventListener("scroll", () => this.draw());
    this.window.addEventListener("wheel", () => this.hover(null), { passive: true });
    this.window.addEventListener("keydown", (event) => this.onKey(event));
    this.window.addEventListener("focus", () => this.draw());
    this.window.addEventListener("blur", () => {
      this.hover(null);
      this.draw();
    });
    this.canvas.addEventListener("mousemove", (event) => this.hover(this.boxAt(event), event.clientX, event.clientY));
    this.canvas.addEventListener("mouseleave", () => this.hover(null));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box) this.onZoom(box.node, box);
    });
    byId("above").addEventListener("click", () => this.window.scrollTo(0, 0));
    new ResizeObserver(() => this.scene && this.show(this.scene)).observe(this.window);
  }

  show(scene) {
    const previous = this.scene || {};
    const width = byId("extent").clientWidth;
    const hasMoved = scene.zoom !== previous.zoom;
    if (hasMoved || width !== this.width) this.layout = scene.tree.layOut(scene.zoom, width);
    this.scene = scene;
    this.width = width;
    if (hasMoved) {
      this.cursor = scene.zoom;
      this.hover(null);
    }
    /* While only the range of time changes, the rows stay where the reader has scrolled them. */
    if (hasMoved && scene.subject === previous.subject && this.layout.rowCount * ROW_HEIGHT > this.window.scrollTop) {
      this.extend(Math.ceil(this.window.scrollTop / ROW_HEIGHT) + this.visibleRows);
    } else if (hasMoved) {
      /* What was clicked stays under the pointer, unless that leaves too little room for its callees. */
      this.scrollTo(scene.zoom.depth, 0.35);
      if (!scene.zoom.parent) this.skipSharedFrames();
    }
    this.draw();
    this.showStatus();
  }

  get visibleRows() {
    return Math.ceil(this.window.clientHeight / ROW_HEIGHT) + 1;
  }

  /* Lays out @rowCount rows, and leaves enough room to scroll the zoomed frame to the top. */
  extend(rowCount) {
    this.layout.grow(rowCount, 4);
    const height = Math.max(this.layout.rowCount * ROW_HEIGHT + 2 * GRAPH_MARGIN,
      Math.max(0, this.scene.zoom.depth - 2) * ROW_HEIGHT + this.window.clientHeight);
    byId("extent").style.height = `${height}px`;
  }

  /* Brings the row at @depth into the top @part of the window. */
  scrollTo(depth, part) {
    const top = depth * ROW_HEIGHT;
    const lowest = Math.max(0, part * this.window.clientHeight - ROW_HEIGHT - 2 * GRAPH_MARGIN);
    const { scrollTop } = this.window;
    this.extend(depth + 1);
    this.window.scrollTop = Math.min(Math.max(scrollTop, top - lowest), Math.max(0, top - 2 * ROW_HEIGHT));
  }

  /* Many programs start with a screenful of frames that all stacks share. The first view scrolls past those. */
  skipSharedFrames() {
    this.extend(2 * this.visibleRows);
    const fork = this.layout.firstFork();
    if (fork < this.visibleRows / 2 || this.layout.rowCount < this.visibleRows) return;
    this.scrollTo(fork, 0.25);
    this.cursor = this.descend(fork - 1);
  }

  yOf(depth) {
    return GRAPH_MARGIN + depth * ROW_HEIGHT - Math.round(this.window.scrollTop);
  }

  draw() {
    const first = Math.max(0, Math.floor((this.window.scrollTop - GRAPH_MARGIN) / ROW_HEIGHT));
    const end = first + this.visibleRows;
    if (!this.layout.isComplete && this.layout.rows.length < end) this.extend(end);
    const context = this.painter.begin(this.canvas, this.width, this.window.clientHeight);
    this.layout.rows.slice(first, end).forEach((row, i) => {
      const y = this.yOf(first + i);
      for (const box of row) this.painter.frame(context, box, y, this.scene);
    });
    byId("above").hidden = first < 2;
    byId("above").textContent = `\u2191 ${first} more rows`;
    const cursor = this.window.matches(":focus-visible") && this.cursor && this.boxOf(this.cursor);
    if (cursor) this.painter.outline(context, cursor, this.yOf(this.cursor.depth), 2.5, this.painter.theme.ink);
  }

  boxesAt(depth) {
    this.layout.grow(depth + 1, 0);
    return (this.layout.rows[depth] || []).filter((box) => !box.count);
  }

  boxOf(node) {
    return this.boxesAt(node.depth).find((box) => box.node === node);
  }

  boxAt(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.layout.rows[Math.floor((event.clientY - top - this.yOf(0)) / ROW_HEIGHT)] || [];
    return row.find((box) => x >= box.x && x < box.x + box.width) || null;
  }

  /* Returns @node if it is drawn, or else the nearest of its callers that is. */
  drawnAtOrAbove(node) {
    while (node.parent && !this.boxOf(node)) node = node.parent;
    return node;
  }

  /* Puts the cursor on the widest frame of @fn, even if that is not drawn, and scrolls towards it. */
  reveal(fn) {
    const { tree, zoom } = this.scene;
    this.cursor = tree.heaviestOf(fn, zoom) || tree.heaviestOf(fn, tree.root);
    if (this.cursor) this.scrollTo(this.drawnAtOrAbove(this.cursor).depth, 0.7);
    this.hover(null);
    this.draw();
    this.showStatus();
  }

  showStatus() {
    const { cursor } = this;
    const isDrawn = !cursor || !cursor.parent || Boolean(this.boxOf(cursor));
    if (this.status && this.status.cursor === cursor && this.status.isDrawn === isDrawn) return;
    this.status = { cursor, isDrawn };
    if (!cursor) {
      byId("status").replaceChildren("The selected function is not in this graph");
      return;
    }
    byId("status").replaceChildren(`${this.scene.tree.selection.amount(cursor.value)}  `,
      ...(isDrawn ? [] : [element("span", "muted", "not drawn; Enter zooms to ")]),
      cursor.fn < 0 ? "all" : this.painter.shortener.element(cursor.fn));
  }

  amountFacts(node) {
    const { tree, zoom } = this.scene;
    const { selection } = tree;
    const facts = [[selection.signed ? "Change" : "Total", selection.amount(node.value)]];
    if (tree.rangeOf) facts.unshift(["Time", this.scene.clock.describe(tree.rangeOf(node))]);
    if (tree.step > 0 && node.fn >= 0) facts.push(["Self", selection.amount(tree.selfOf(node))]);
    if (selection.profile.isDifference) {
      const change = selection.rounded(node.value) && node.value;
      const growth = !node.before ? "new" : !node.after ? "gone" : formatShare(change, node.before, true);
      facts.push([selection.base ? "In the base" : "Before", selection.value(node.before, false)],
        [selection.base ? "In the range" : "After", `${selection.value(node.after, false)} (${growth})`]);
      if (change && tree.isNoise(node)) facts.push(["Noise", "sampling alone could cause this change"]);
    } else if (zoom.parent && node.depth > zoom.depth) {
      facts.push(["Of the zoom", formatShare(node.weight, zoom.weight)]);
    }
    return facts;
  }

  placeFacts(node) {
    const { places, texts } = this.painter.profile;
    const flags = this.painter.flagsOf(node);
    const kinds = [[KERNEL, "in the kernel"], [INLINED, "inlined into its caller"],
      [INTERPRETER, "part of the interpreter"], [TRUNCATED, "the callers of these stacks are unknown"]];
    const all = this.scene.tree.placesOf(node);
    const lines = all.filter(([place]) => places.file[place]);
    const modules = [...new Set(all.map(([place]) => texts[places.module[place]]))].filter(Boolean);
    const facts = lines.slice(0, 3).map(([place, weight], i) => [
      i ? "" : "Source",
      texts[places.file[place]] + (places.line[place] ? `:${places.line[place]}` : "") +
        (lines.length > 1 ? ` (${Math.round(100 * weight / node.weight)}%)` : ""),
    ]);
    facts.push(["Module", modules.slice(0, 3).join(", ") + (modules.length > 3 ? ` and ${modules.length - 3} more` : "")],
      ["Kind", kinds.filter(([flag]) => flags & flag).map((kind) => kind[1]).join(", ")],
      ["Recursion", node.branch.repeats > 1 ? `up to ${node.branch.repeats} calls, folded` : ""]);
    return facts.filter((fact) => fact[1]);
  }

  describe(box) {
    const { node } = box;
    if (box.count) {
      const cure = this.scene.tree.rangeOf ? "Click to zoom to their time."
        : node === this.scene.zoom ? "The table has them all." : "Click to zoom to the frame above.";
      return [`${box.count} ${box.count > 1 ? "frames" : "frame"} too narrow to draw. ${cure}`];
    }
    const facts = [...this.amountFacts(node), ...(node.fn < 0 ? [] : this.placeFacts(node))];
    return [
      element("strong", "", node.fn < 0 ? "all" : this.painter.shortener.brief(node.fn)),
      factList(facts),
    ];
  }

  hover(box, x, y) {
    const { tooltip } = this;
    tooltip.hidden = !box;
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box && box !== this.hovered) tooltip.replaceChildren(...this.describe(box));
    this.hovered = box;
    if (box) showTooltip(x, y);
  }

  /* Follows the widest callee, for at most @steps. */
  descend(steps) {
    let node = this.cursor;
    for (; steps > 0; steps--) {
      const parent = node;
      const boxes = this.boxesAt(node.depth + 1).filter((box) => box.node.parent === parent);
      if (!boxes.length) break;
      node = boxes.reduce((a, b) => (b.width > a.width ? b : a)).node;
    }
    return node;
  }

  ascend(steps) {
    let node = this.cursor;
    for (; steps > 0 && node.parent; steps--) node = node.parent;
    return node;
  }

  beside(offset) {
    const row = this.boxesAt(this.cursor.depth).map((box) => box.node);
    return row[row.indexOf(this.cursor) + offset] || this.cursor;
  }

  moveTo(node) {
    this.cursor = node;
    this.scrollTo(node.depth, 0.9);
    this.draw();
    this.showStatus();
    const box = this.boxOf(node);
    const { left, top } = this.canvas.getBoundingClientRect();
    if (box) this.hover(box, left + box.x + Math.min(box.width, 300), top + this.yOf(node.depth) + 4);
  }

  onKey(event) {
    const actions = {
      ArrowUp: () => this.moveTo(this.ascend(1)),
      ArrowDown: () => this.moveTo(this.descend(1)),
      ArrowLeft: () => this.moveTo(this.beside(-1)),
      ArrowRight: () => this.moveTo(this.beside(1)),
      PageUp: () => this.moveTo(this.ascend(this.visibleRows - 3)),
      PageDown: () => this.moveTo(this.descend(this.visibleRows - 3)),
      Home: () => this.moveTo(this.ascend(Infinity)),
      End: () => this.moveTo(this.descend(Infinity)),
      Enter: () => this.cursor && this.onZoom(this.cursor),
      Backspace: () => this.onZoom(this.scene.zoom.parent || this.scene.zoom),
    };
    if (!actions[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    /* A key moves the cursor from a frame that the reader can see. */
    if (event.key !== "Enter" && !(this.cursor && this.boxOf(this.cursor))) {
      this.cursor = this.drawnAtOrAbove(this.cursor || this.scene.zoom);
      if (event.key.startsWith("Arrow")) actions[event.key] = () => this.moveTo(this.cursor);
    }
    actions[event.key]();
  }
}
