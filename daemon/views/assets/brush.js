/*
 * Selects ranges on the timeline, by pointer, touch or keys, and draws them over it.
 *
 * There are two ranges, under their keys in the state: "range", and the "base" that it is compared with. A change is
 * previewed while it lasts, and committed to the history when it ends.
 */
/* global byId */
/* exported Brush */
"use strict";

const RANGE_KEYS = ["range", "base"];
/* A press that moves by fewer pixels than this is a click. */
const LEAST_DRAG = 4;
/* A key moves by this part of the width. */
const KEY_STEPS = { ArrowLeft: -0.005, ArrowRight: 0.005, PageDown: -0.1, PageUp: 0.1, Home: -1, End: 1 };

const clamped = (value, low, high) => Math.min(Math.max(value, low), high);

/* Returns @range with one @part, which is "since", "until" or "both", moved by @change within @limits. */
function moved(range, part, change, limits) {
  if (part === "both") {
    const shift = clamped(change, Math.min(0, limits.since - range.since), Math.max(0, limits.until - range.until));
    return { since: range.since + shift, until: range.until + shift };
  }
  const fixed = range[part === "since" ? "until" : "since"];
  const end = clamped(range[part] + change, limits.since, limits.until);
  return end === fixed ? range : { since: Math.min(fixed, end), until: Math.max(fixed, end) };
}

class Brush {
  /* @actions has preview(changes), commit(), cancel() and update(changes, isStep). */
  constructor(clock, actions) {
    this.clock = clock;
    this.actions = actions;
    this.plot = byId("time-plot");
    this.area = byId("time-ranges");
    this.drag = null;
    this.wantsBase = false; /* the next new range is the base */
    this.plot.addEventListener("pointerdown", (event) => this.onDown(event));
    this.plot.addEventListener("pointermove", (event) => this.onMove(event));
    this.plot.addEventListener("pointerup", (event) => this.onUp(event));
    this.plot.addEventListener("pointercancel", () => this.cancel());
    this.plot.addEventListener("keydown", (event) => this.onKey(event));
    this.plot.addEventListener("keyup", (event) => KEY_STEPS[event.key] && !this.drag && actions.commit());
    this.plot.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }

  /* @ranges has the `view`, and the `range` and `base`, each of which may be null. */
  show(ranges) {
    const { view } = ranges;
    const percent = (time) => 100 * (time - view.since) / (view.until - view.since);
    this.ranges = ranges;
    if (!ranges.range) this.wantsBase = false;
    for (const key of RANGE_KEYS) {
      const range = ranges[key];
      const box = byId(`time-${key}`);
      box.hidden = !range || range.until <= view.since || range.since >= view.until;
      if (box.hidden) continue;
      box.style.left = `${Math.max(0, percent(range.since))}%`;
      box.style.right = `${Math.max(0, 100 - percent(range.until))}%`;
      for (const handle of box.children) {
        const { part } = handle.dataset;
        const time = range[part === "until" ? part : "since"];
        handle.hidden = part !== "both" && (time < view.since || time > view.until);
        handle.setAttribute("aria-valuemax", this.clock.duration);
        handle.setAttribute("aria-valuenow", time);
        handle.setAttribute("aria-valuetext", part === "both" ? this.clock.describe(range) : this.clock.format(time));
      }
    }
  }

  timeAt(clientX) {
    const { left, width } = this.area.getBoundingClientRect();
    const { since, until } = this.ranges.view;
    return since + (until - since) * clamped((clientX - left) / width, 0, 1);
  }

  /* Returns the key of the range that a new selection makes. */
  newKey(event) {
    return this.ranges.range && (event.shiftKey || this.wantsBase) ? "base" : "range";
  }

  set(key, range) {
    if (key === "base") this.wantsBase = false;
    this.actions.preview({ [key]: this.clock.encode(range) });
  }

  onDown(event) {
    const { left, right } = this.area.getBoundingClientRect();
    const { part } = event.target.dataset;
    if (!event.isPrimary || event.button || event.target.closest("button")) return;
    /* A drag may start just outside the plot, to take in its very end, but not on the scroll bar or its corner. */
    const isOnScrollBar = event.target === byId("tracks") && event.clientX > right;
    if (!part && (event.clientX < left - LEAST_DRAG || isOnScrollBar)) return;
    const key = part ? event.target.parentNode.dataset.key : this.newKey(event);
    const time = Math.round(this.timeAt(event.clientX));
    this.drag = {
      key, time, x: event.clientX, isNew: !part, hasMoved: false,
      part: part || "until", range: part ? this.ranges[key] : { since: time, until: time },
    };
    this.plot.setPointerCapture(event.pointerId);
  }

  onMove(event) {
    const { drag } = this;
    if (!drag || !event.isPrimary || (!drag.hasMoved && Math.abs(event.clientX - drag.x) < LEAST_DRAG)) return;
    const range = moved(drag.range, drag.part, Math.round(this.timeAt(event.clientX)) - drag.time, this.ranges.view);
    drag.hasMoved = true;
    if (range.since < range.until) this.set(drag.key, range);
  }

  onUp(event) {
    if (!this.drag || !event.isPrimary) return;
    this.onMove(event);
    const { hasMoved, isNew, time } = this.drag;
    const { range, base } = this.ranges;
    const isInside = [range, base].some((part) => part && part.since <= time && time <= part.until);
    this.drag = null;
    if (hasMoved) this.actions.commit();
    /* A tap only shows the tooltip, since a finger cannot hover. */
    else if (isNew && !isInside && !this.wantsBase && !event.shiftKey && event.pointerType !== "touch") this.clear();
  }

  /* Undoes a drag that has not ended, or the wish for a base. Returns whether there was either. */
  cancel() {
    if (!this.drag && !this.wantsBase) return false;
    this.drag = null;
    this.wantsBase = false;
    this.actions.cancel();
    return true;
  }

  clear() {
    this.actions.update({ range: "", base: "" }, true);
  }

  /* An arrow key on the plot itself makes a range if there is none, and otherwise moves it. */
  onKey(event) {
    if (!KEY_STEPS[event.key] || event.target.closest("#tracks") || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { view } = this.ranges;
    const width = view.until - view.since;
    const { part = "both" } = event.target.dataset;
    const key = event.target.parentNode.dataset.key || (this.wantsBase ? "base" : "range");
    const step = KEY_STEPS[event.key] * (event.shiftKey ? 10 : 1);
    const change = Math.sign(step) * Math.max(1, Math.round(Math.abs(step) * width));
    const range = this.ranges[key];
    if (range && range.since < range.until) {
      const next = moved(range, part, change, view);
      /* An end stops at the other end, so that the focus stays on the end that moves. */
      if (part === "both" || next[part] !== range[part === "since" ? "until" : "since"]) this.set(key, next);
    } else if (key === "base") {
      const { since, until } = this.ranges.range;
      this.set(key, moved({ since, until }, "both", Math.sign(step) * (until - since), view));
      byId("time-base").querySelector("[data-part=both]").focus();
    } else {
      this.set(key, { since: view.since + Math.floor(0.45 * width), until: view.since + Math.ceil(0.55 * width) });
    }
  }

  /* Ctrl and the wheel zoom, which is also how browsers report a pinch on a touchpad. A sideways wheel pans. */
  onWheel(event) {
    const { view } = this.ranges;
    const { whole } = this.clock;
    const width = view.until - view.since;
    const pans = Math.abs(event.deltaX) > Math.abs(event.deltaY) && width < whole.until;
    if (this.drag || !(event.ctrlKey || pans)) return;
    event.preventDefault();
    let next = moved(view, "both", Math.round(event.deltaX * width / this.area.clientWidth), whole);
    if (event.ctrlKey) {
      const time = this.timeAt(event.clientX);
      const factor = Math.max(10 / width, 2 ** (clamped(event.deltaY, -50, 50) / 100));
      next = {
        since: Math.max(0, Math.floor(time - (time - view.since) * factor)),
        until: Math.min(whole.until, Math.ceil(time + (view.until - time) * factor)),
      };
    }
    this.actions.preview({ span: next.until - next.since < whole.until ? this.clock.encode(next) : "" });
    clearTimeout(this.wheelTimer);
    this.wheelTimer = setTimeout(this.actions.commit, 300);
  }
}
