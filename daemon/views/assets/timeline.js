/* The timeline above the graph: its axis, the activity of all that the filters leave, the tracks, and its buttons. */
/* global byId, element, memoized, fitCanvas, showTooltip, factList, FILTERS, groupFilter, canFoldIdle, formatValue */
/* global AXIS_HEIGHT, Clock, formatLength, KINDS, Activity, kindColour, Tasks, Tracks, Brush */
/* exported Timeline */
"use strict";

const ACTIVITY_HEIGHT = 48;

class Timeline {
  /* @actions are those of a Brush. */
  constructor(profile, times, painter, actions) {
    this.profile = profile;
    this.times = times;
    this.painter = painter;
    this.actions = actions;
    this.clock = new Clock(times, Boolean(profile.range));
    this.tasks = new Tasks(profile, times);
    this.tracks = new Tracks(this.tasks, painter, (choice) => actions.update({ ...choice, select: "" }, true));
    this.brush = new Brush(this.clock, actions);
    /* A drag changes none of the inputs of these, so it only moves the ranges over the picture. */
    this.parsers = { range: this.parser(), base: this.parser(), span: this.parser() };
    this.filtered = memoized((type, idle, ...choices) => this.filter(type, idle, choices));
    this.drawn = memoized((...inputs) => this.draw(...inputs));

    byId("timeline").hidden = false;
    byId("time-plot").addEventListener("pointermove", (event) => this.hover(event));
    byId("time-plot").addEventListener("pointerup", (event) => this.hover(event));
    byId("time-plot").addEventListener("pointerleave", (event) => event.pointerType !== "touch" && this.hover(null));
    byId("time-plot").addEventListener("dblclick", (event) => event.target.closest("button") || this.zoomIn());
    document.addEventListener("pointerdown", () => this.hover(null));
    byId("compare").addEventListener("click", () => this.compare());
    byId("swap").addEventListener("click", () => actions.update({ range: this.state.base, base: this.state.range }, true));
    byId("time-in").addEventListener("click", () => this.zoomIn());
    byId("time-out").addEventListener("click", () => this.zoomOut());
    byId("time-clear").addEventListener("click", () => this.brush.clear());
  }

  parser() {
    return memoized((text) => this.clock.parse(text));
  }

  /* Returns the ranges that @state asks for. A base counts only beside a range, and only if it has any length here. */
  rangesOf(state) {
    const [range, base, span] = ["range", "base", "span"].map((key) => this.parsers[key](state[key]));
    const hasLength = (part) => part && part.since < part.until;
    return {
      range,
      base: hasLength(range) && hasLength(base) ? base : null,
      view: hasLength(span) ? span : this.clock.whole,
      lacksBase: Boolean(hasLength(range) && base && !hasLength(base)),
    };
  }

  filter(type, idle, choices) {
    const { groups, groupOf, values } = this.profile;
    const state = Object.fromEntries(FILTERS.map(({ id }, level) => [id, choices[level]]));
    const passing = (filters) => {
      const accepts = groupFilter(filters, FILTERS);
      const foldsIdle = idle !== "on" && canFoldIdle(this.profile, filters);
      return Uint8Array.from(groups, (group) => accepts(group) && !(foldsIdle && group.idle));
    };
    const accepted = passing(state);
    const listed = passing({ ...state, process: "", thread: "" }).map((isListed, group) => isListed | accepted[group]);
    const weights = new Float64Array(groups.length);
    values[type].forEach((value, id) => {
      if (listed[groupOf[id]]) weights[groupOf[id]] += Math.abs(value);
    });
    return { type, accepted, listed, rows: this.tasks.rows(weights, accepted, state) };
  }

  /* @marked marks the stacks that a search matches or that have the selected function, or is null. */
  show(state, shown, type, marked) {
    const ranges = this.rangesOf(state);
    const filtered = this.filtered(type, state.idle, ...FILTERS.map(({ id }) => state[id]));
    const showsTracks = state.tracks === "on" && filtered.rows.length > 0;
    this.state = state;
    byId("tracks").hidden = !showsTracks;
    byId("tracks-button").hidden = !filtered.rows.length;
    this.drawn(shown, filtered, marked, ranges.view, showsTracks, this.painter.theme, innerWidth, window.devicePixelRatio);
    this.brush.show(ranges);
    this.showBar(ranges);
  }

  draw(shown, { type, accepted, listed, rows }, marked, view) {
    const { theme } = this.painter;
    const width = byId("time-ranges").clientWidth;
    const activity = this.activity = new Activity(shown, this.times, type, marked, view, width);
    const bins = this.bins = activity.bin(null, accepted);
    const context = fitCanvas(byId("activity"), width, AXIS_HEIGHT + ACTIVITY_HEIGHT);
    this.clock.drawAxis(context, this.painter, view, width);
    activity.draw(context, theme, bins, AXIS_HEIGHT + ACTIVITY_HEIGHT, ACTIVITY_HEIGHT - 2, bins.peak);
    byId("activity-name").textContent = activity.type.name;
    byId("activity-peak").textContent = `peak ${activity.rate(bins.peak)}`;
    this.tracks.show(rows, activity, listed, bins.peak);
    byId("time-legend").replaceChildren(...(bins.kinds.length > 1 || activity.hasStates ? bins.kinds : []).map((kind) => {
      const swatch = element("span", "swatch");
      swatch.style.background = kindColour(kind, theme);
      swatch.style.opacity = marked && kind ? 0.35 : 1;
      return element("span", "", swatch, KINDS[kind]);
    }));
  }

  statusOf({ range, base }) {
    const { clock, times } = this;
    if (this.brush.wantsBase) return [element("strong", "", "Now drag over the time to compare with")];
    if (!range) {
      const rounding = times.step ? `. With so many samples, times are rounded to ${formatLength(times.step)}` : "";
      return [element("span", "muted", `Drag to select a range of time${rounding}`)];
    }
    if (range.since === range.until) return ["The selected range lies outside this profile"];
    return [element("span", "range-text", clock.describe(range)),
      ...(base ? [" against ", element("span", "base-text", clock.describe(base))] : [])];
  }

  showBar(ranges) {
    const { range, base, view } = ranges;
    const target = this.zoomTarget(ranges);
    byId("time-status").replaceChildren(...this.statusOf(ranges));
    byId("time-status").title = byId("time-status").textContent;
    byId("compare").disabled = !target;
    byId("compare").setAttribute("aria-pressed", Boolean(base) || this.brush.wantsBase);
    byId("swap").hidden = !base;
    byId("time-in").disabled = !target || (target.since === view.since && target.until === view.until);
    byId("time-out").disabled = view === this.clock.whole;
    byId("time-clear").disabled = !range;
  }

  /* Returns the span of both ranges, or null if nothing is selected. */
  zoomTarget({ range, base }) {
    if (!range || range.since === range.until) return null;
    return { since: Math.min(range.since, (base || range).since), until: Math.max(range.until, (base || range).until) };
  }

  zoomIn() {
    const target = this.zoomTarget(this.brush.ranges);
    if (target) this.actions.update({ span: this.clock.encode(target) }, true);
  }

  zoomOut() {
    this.actions.update({ span: "" }, true);
  }

  /* Asks for a base, or else ends the comparison. */
  compare() {
    const { brush } = this;
    if (brush.ranges.base) {
      this.actions.update({ base: "" }, true);
    } else if (this.zoomTarget(brush.ranges)) {
      brush.wantsBase = !brush.wantsBase;
      this.showBar(brush.ranges);
      byId("time-plot").focus();
    }
  }

  /* Returns the threads that have samples in @selection, the busiest first. */
  threadsIn({ ids, values }) {
    const { groups, groupOf } = this.profile;
    const weights = new Float64Array(groups.length);
    for (const id of ids) weights[groupOf[id]] += Math.abs(values[id]);
    return this.tasks.busiestFirst([...new Set(this.tasks.threadOf)], weights);
  }

  /* Returns the heading of a stack chart of the first of @threads. */
  describeThread([thread, ...others]) {
    if (!thread) return [];
    const hint = others.length
      ? `, the busiest of ${formatValue(others.length + 1)} threads. Click a name above for another`
      : thread.number ? "" : ". The samples have no thread ids, so they may be of several threads";
    return [element("strong", "", this.tasks.nameOf(thread)), element("span", "muted", hint)];
  }

  hover(event) {
    const { left, width } = byId("time-ranges").getBoundingClientRect();
    const x = event ? event.clientX - left : -1;
    const isInside = x >= 0 && x <= width && !this.brush.drag;
    if (!isInside && byId("time-cursor").hidden) return;
    byId("time-cursor").hidden = byId("tooltip").hidden = !isInside;
    if (!isInside) return;
    const row = this.tracks.rowAt(event.clientY);
    const count = row && !row.task.process ? row.task.threads.length : 0;
    const name = row ? this.tasks.nameOf(row.task) + (count > 1 ? `, ${formatValue(count)} threads` : "") : "All";
    byId("time-cursor").style.left = `${x}px`;
    byId("tooltip").replaceChildren(element("strong", "", name), factList([
      ...this.clock.facts(this.brush.timeAt(event.clientX)),
      ...this.activity.facts(row ? this.tracks.binsOf(row) : this.bins, x)]));
    showTooltip(event.clientX, event.clientY);
  }
}
