/* The heading, the filters, and the daemon's picker of a time range. */
/* global byId, formatValue, formatShare */
/* exported FILTERS, groupFilter, showFilters, showSummary, setUpRange */
"use strict";

/* From the widest to the narrowest. A choice is "LABEL:TEXT", of the name or of the number. */
const FILTERS = [
  { id: "unit", name: "unit", all: "All units" },
  { id: "cgroup", name: "cgroup", all: "All cgroups" },
  { id: "process", name: "comm", number: "pid", all: "All processes" },
  { id: "thread", name: "thread", number: "tid", all: "All threads" },
];

function groupFilter(state, filters) {
  const conditions = filters.map(({ id }) => /^(\w+):(.*)$/.exec(state[id])).filter(Boolean);
  return (group) => conditions.every(([, label, text]) => group[label] === text);
}

/* A name that several processes or threads have is a choice too, besides each of them. */
function choicesOf(filter, groups) {
  const choices = new Map();
  const add = (value, text, weight, number) => {
    if (!choices.has(value)) choices.set(value, { value, text, weight: 0, numbers: new Set() });
    choices.get(value).weight += weight;
    choices.get(value).numbers.add(number);
  };
  for (const { group, weight } of groups) {
    const name = group[filter.name];
    const number = group[filter.number];
    if (name) add(`${filter.name}:${name}`, name, weight, number);
    if (number) add(`${filter.number}:${number}`, `${name} ${number}`, weight, number);
  }
  const byName = [...choices.values()].filter(({ value }) => value.startsWith(`${filter.name}:`));
  for (const choice of byName) {
    const [first] = choice.numbers;
    const twin = choices.get(`${filter.number}:${first}`);
    if (choice.numbers.size > 1) choice.text += ` (all ${choice.numbers.size})`;
    else if (twin && twin.weight === choice.weight) choices.delete(choice.value);
  }
  return [...choices.values()].sort((a, b) => b.weight - a.weight);
}

function showFilters(selection, state) {
  const MOST_CHOICES = 500;
  const { profile, values } = selection;
  const groups = profile.groups.map((group) => ({ group, weight: 0 }));
  values.forEach((value, id) => {
    groups[profile.groupOf[id]].weight += Math.abs(value);
  });
  FILTERS.forEach((filter, level) => {
    const accepts = groupFilter(state, FILTERS.slice(0, level));
    const left = groups.filter(({ group, weight }) => weight && accepts(group));
    const whole = left.reduce((sum, { weight }) => sum + weight, 0);
    const choices = choicesOf(filter, left).slice(0, MOST_CHOICES);
    const select = byId(filter.id);
    const chosen = state[filter.id];
    select.replaceChildren(new Option(filter.all, ""),
      ...choices.map(({ text, value, weight }) => new Option(`${text} \xb7 ${formatShare(weight, whole)}`, value)));
    /* A link may choose what this profile lacks. */
    if (chosen && !choices.some(({ value }) => value === chosen)) select.add(new Option(chosen, chosen));
    select.value = chosen;
    select.classList.toggle("active", chosen !== "");
    select.hidden = !chosen && choices.length < (filter.number ? 1 : 2);
  });
}

/* As an input of type datetime-local has it. */
function localTime(milliseconds) {
  return new Date(milliseconds - new Date(milliseconds).getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
}

function formatTime(milliseconds) {
  const zone = new Intl.DateTimeFormat("en-US", { timeZoneName: "short" }).formatToParts(milliseconds).pop().value;
  return `${localTime(milliseconds).replace("T", " ")} ${zone}`;
}

function showSummary(selection) {
  const { profile, type, before, after } = selection;
  const amount = (value) => formatValue(value, type.unit);
  const counts = profile.values[profile.types.findIndex(({ name }) => name === "samples")];
  const parts = [];
  if (selection.signed && selection.hasBase) {
    parts.push(`${type.name}: ${amount(before)} \u2192 ${amount(after)} (${selection.share(after - before)})`);
  } else if (counts && counts !== selection.values) {
    const count = selection.ids.reduce((sum, id) => sum + Math.abs(counts[id]), 0);
    parts.push(`${type.name}: ${amount(after - before)} in ${formatValue(count)} samples`);
  } else {
    parts.push(`${type.name}: ${amount(after - before)}`);
  }
  /* Rounded up, so that 0% means none. */
  parts.push(`${(Math.ceil(1000 * selection.truncated / (after || 1)) / 10).toFixed(1)}% truncated`);
  if (profile.time > 0) {
    const length = profile.duration ? `, for ${formatValue(profile.duration, "nanoseconds")}` : "";
    parts.push(formatTime(profile.time) + length);
  }
  byId("summary").textContent = parts.join("  \xb7  ");
}

function setUpRange(range) {
  const load = (since, until) => {
    const url = new URL(location.href);
    for (const [name, time] of Object.entries({ since, until })) {
      url.searchParams.set(name, new Date(Math.max(0, time)).toISOString().replace(/\.\d+/, ""));
    }
    location.assign(url);
  };
  const length = range.until - range.since;
  byId("range").hidden = false;
  byId("since").value = localTime(range.since);
  byId("until").value = localTime(range.until);
  byId("stored").textContent =
    range.last ? `Stored: ${formatTime(range.first)} to ${formatTime(range.last)}` : "Nothing is stored yet";
  byId("earlier").disabled = range.since <= range.first;
  byId("later").disabled = range.until >= range.last;
  byId("earlier").addEventListener("click", () => load(range.since - length, range.since));
  byId("later").addEventListener("click", () => load(range.until, range.until + length));
  byId("range").addEventListener("input", () => {
    const isOrdered = new Date(byId("since").value) < new Date(byId("until").value);
    byId("until").setCustomValidity(isOrdered ? "" : "Choose a time after the start.");
  });
  byId("range").addEventListener("submit", (event) => {
    event.preventDefault();
    load(new Date(byId("since").value).getTime(), new Date(byId("until").value).getTime());
  });
  for (const button of document.querySelectorAll("[data-minutes]")) {
    button.addEventListener("click", () => {
      /* This page may have been open for a while, and the reader's clock may be behind. */
      const now = Math.max(Date.now(), range.last + 999);
      load(now - button.dataset.minutes * 60e3, now);
    });
  }
}
