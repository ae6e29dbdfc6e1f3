/*
 * The timeline's rows for processes and threads. Only the rows in sight are summed and drawn, so there may be any number.
 *
 * A task is a process or a thread. Its `choice` is the value of the menu that filters for it.
 */
/* global byId, element, fitCanvas, heaviestFirst */
/* exported Tasks, Tracks */
"use strict";

const TRACK_HEIGHT = 21;
/* With no more threads than this, every process lists its threads. Otherwise only the chosen process does. */
const FEW_THREADS = 12;

const choiceOf = (group, number, name) =>
  (group[number] ? `${number}:${group[number]}` : group[name] ? `${name}:${group[name]}` : "");

function taskIn(tasks, group, number, name) {
  const choice = choiceOf(group, number, name);
  if (!tasks.has(choice)) {
    tasks.set(choice, { choice, number: group[number], names: new Map(), groups: [], from: 0, to: 0 });
  }
  return tasks.get(choice);
}

/* Lists the processes and their threads, and sorts the events so that each task owns a range of `order`. */
class Tasks {
  constructor(profile, times) {
    const processes = new Map();
    const sizes = new Int32Array(profile.groups.length);
    const groupOfEvent = times.stackOf.map((stack) => profile.groupOf[stack]);
    groupOfEvent.forEach((group) => sizes[group]++);
    this.threadOf = profile.groups.map((group, id) => {
      const process = taskIn(processes, group, "pid", "comm");
      const thread = taskIn(process.threads = process.threads || new Map(), group, "tid", "thread");
      thread.process = process;
      for (const [task, name] of [[process, group.comm], [thread, group.thread]]) {
        task.names.set(name, (task.names.get(name) || 0) + sizes[id]);
        task.groups.push(id);
        task.to += sizes[id];
      }
      return thread;
    });
    this.processes = [...processes.values()];
    let next = 0;
    for (const process of this.processes) {
      process.threads = [...process.threads.values()];
      process.from = next;
      for (const thread of process.threads) {
        thread.from = next;
        next += thread.to;
        thread.to = thread.from;
      }
      process.to = next;
    }
    this.order = new Int32Array(times.count);
    for (let event = 0; event < times.count; event++) this.order[this.threadOf[groupOfEvent[event]].to++] = event;
    this.profile = profile;
  }

  /* The events of a thread are in order of time. */
  eventsOf(task) {
    return this.order.subarray(task.from, task.to);
  }

  nameOf(task) {
    if (!task.choice) return task.process && task.process.choice ? this.nameOf(task.process) : "unnamed";
    const name = heaviestFirst(task.names).find(Boolean);
    return [name, task.number].filter(Boolean).join(" ");
  }

  /*
   * Returns those of @tasks that have any of @weights, which has a number for each group. The tasks that ran longest come
   * first, since in wall time all threads that live equally long weigh the same.
   */
  busiestFirst(tasks, weights) {
    const sum = (groups) => groups.reduce((total, group) => total + weights[group], 0);
    const runs = (group) => ["", "running"].includes(this.profile.groups[group].state);
    return tasks.map((task) => ({ task, weight: sum(task.groups), running: sum(task.groups.filter(runs)) }))
      .filter(({ weight }) => weight).sort((a, b) => b.running - a.running || b.weight - a.weight).map(({ task }) => task);
  }

  /*
   * Returns the rows, as {task, isNested, isChosen, isLeftOut, choose}. @weights ignore the menus of processes and
   * threads, so that the other choices stay in sight. @accepted marks the groups that pass all filters.
   */
  rows(weights, accepted, state) {
    const processes = this.busiestFirst(this.processes, weights);
    const threadCount = new Set(this.threadOf.filter((thread, group) => weights[group])).size;
    const isLeftOut = (task) => !task.groups.some((group) => accepted[group]);
    const row = (task, isNested, isChosen, choice, undone) => ({
      task, isNested, isChosen, isLeftOut: isLeftOut(task), choose: isChosen ? undone : choice,
    });
    if (threadCount < 2) return [];
    return processes.flatMap((process) => {
      const isOnly = processes.length === 1;
      const isOpen = isOnly || threadCount <= FEW_THREADS || ((state.process || state.thread) && !isLeftOut(process));
      const threads = isOpen ? this.busiestFirst(process.threads, weights) : [];
      const threadRows = threads.map((thread) => row(thread, !isOnly, Boolean(state.thread) && !isLeftOut(thread),
        { process: isOnly ? "" : process.choice, thread: thread.choice }, { thread: "" }));
      const isChosen = Boolean(process.choice) && state.process === process.choice && !state.thread;
      const own = row(process, false, isChosen, { process: process.choice, thread: "" }, { process: "" });
      return isOnly ? threadRows : [own, ...(threads.length > 1 ? threadRows : [])];
    });
  }
}

class Tracks {
  constructor(tasks, painter, onChoose) {
    this.tasks = tasks;
    this.painter = painter;
    this.onChoose = onChoose;
    this.window = byId("tracks");
    this.rows = [];
    this.labels = new Map();
    this.window.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.window);
  }

  /* @listed marks the groups that the rows sum. @peak is the highest bin of all activity. */
  show(rows, activity, listed, peak) {
    const focused = [...this.labels].find(([, label]) => label === document.activeElement);
    const isNew = rows !== this.rows;
    Object.assign(this, { rows, activity, listed, peak, bins: new Map() });
    byId("tracks-extent").style.height = `${rows.length * TRACK_HEIGHT}px`;
    if (isNew) {
      this.labels.clear();
      byId("track-labels").replaceChildren();
      this.reveal(rows.findIndex((row) => (focused ? row.task === focused[0].task : row.isChosen)));
    }
    this.draw();
    if (isNew && focused) this.labels.forEach((label, row) => row.task === focused[0].task && label.focus());
  }

  reveal(index) {
    const { scrollTop, clientHeight } = this.window;
    const top = index * TRACK_HEIGHT;
    if (index >= 0 && (top + TRACK_HEIGHT <= scrollTop || top >= scrollTop + clientHeight)) this.window.scrollTop = top;
  }

  binsOf(row) {
    if (!this.bins.has(row)) this.bins.set(row, this.activity.bin(this.tasks.eventsOf(row.task), this.listed));
    return this.bins.get(row);
  }

  /* Returns the row at @clientY, or undefined. */
  rowAt(clientY) {
    const y = clientY - this.window.getBoundingClientRect().top;
    return this.window.hidden || y < 0 ? undefined : this.rows[Math.floor((y + this.window.scrollTop) / TRACK_HEIGHT)];
  }

  /* Rows share the scale of all activity, but one busy thread always fills a row, and a process's own peak always fits. */
  fullOf(row, bins) {
    const { oneThread, binLength } = this.activity;
    const isThread = row.task.process ? row.task.number : row.task.threads.length === 1 && row.task.threads[0].number;
    const shared = Math.min(Math.max(this.peak, bins.peak), oneThread * binLength || Infinity);
    return isThread ? shared : Math.max(shared, bins.peak);
  }

  label(row, index) {
    const name = this.tasks.nameOf(row.task);
    const button = element("button", `name${row.isNested ? " nested" : ""}${row.isLeftOut ? " muted" : ""}`, name);
    const kind = row.task.process ? "thread" : "process";
    button.title = `${row.isChosen ? "Stop showing only" : "Show only"} the ${kind} ${name}`;
    button.disabled = !row.task.choice;
    button.style.top = `${index * TRACK_HEIGHT}px`;
    button.setAttribute("aria-pressed", row.isChosen);
    button.addEventListener("click", () => this.onChoose(row.choose));
    return button;
  }

  /* The rows next to those in sight have labels too, so that the Tab key can move on to them. */
  showLabels(first, end) {
    const from = Math.max(0, first - 1);
    const near = this.rows.slice(from, end + 1);
    for (const [row, label] of this.labels) {
      if (near.includes(row)) continue;
      label.remove();
      this.labels.delete(row);
      this.bins.delete(row);
    }
    near.reduceRight((following, row, i) => {
      if (!this.labels.has(row)) {
        this.labels.set(row, byId("track-labels").insertBefore(this.label(row, from + i), following));
      }
      return this.labels.get(row);
    }, null);
  }

  draw() {
    if (this.window.hidden || !this.rows.length) return;
    const { theme } = this.painter;
    const { scrollTop, clientHeight } = this.window;
    const height = Math.min(clientHeight, this.rows.length * TRACK_HEIGHT);
    const first = Math.floor(scrollTop / TRACK_HEIGHT);
    const end = Math.ceil((scrollTop + height) / TRACK_HEIGHT);
    const context = fitCanvas(byId("tracks-canvas"), this.activity.width, height);
    this.rows.slice(first, end).forEach((row, i) => {
      const bottom = (first + i + 1) * TRACK_HEIGHT - Math.round(scrollTop) - 1;
      const bins = this.binsOf(row);
      this.activity.draw(context, theme, bins, bottom, TRACK_HEIGHT - 4, this.fullOf(row, bins));
      context.fillStyle = theme.veil;
      if (row.isLeftOut) context.fillRect(0, bottom + 1 - TRACK_HEIGHT, this.activity.width, TRACK_HEIGHT);
      context.fillStyle = theme.plain;
      context.fillRect(0, bottom, this.activity.width, 1);
    });
    this.showLabels(first, end);
  }
}
