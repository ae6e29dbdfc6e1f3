/* Describes the samples: how many there are, which are missing, or why there are none. */
/* global byId, element, visible, formatValue, formatTime, FILTERS, addressFilters, loadWithout, loadRange */
/* exported showSummary, showIdle, showWhyEmpty */
"use strict";

function describeAmount(selection) {
  const { profile, type, before, after } = selection;
  const amount = (value) => formatValue(value, type.unit);
  const countType = profile.types.findIndex(({ name }) => name === "samples");
  const counts = profile.values[countType];
  if (profile.isDifference) {
    const change = before || !after ? selection.share(after - before) : "new";
    return `${type.name}: ${amount(before)} \u2192 ${amount(after)} (${change})`;
  }
  if (!counts || counts === selection.values) return `${type.name}: ${amount(after - before)}`;
  const count = selection.ids.reduce((sum, id) => sum + Math.abs(counts[id]), 0);
  return `${type.name}: ${amount(after - before)} in ${formatValue(count, profile.types[countType].unit)} samples`;
}

/* Merged profiles may leave gaps between them, or overlap. */
function describeTime({ start, end }, duration) {
  const length = (end - start) * 1e6;
  if (!length) return formatTime(start);
  const recorded = duration && Math.abs(duration - length) > 0.01 * length + 2e6
    ? ` (${formatValue(duration, "nanoseconds")} recorded)` : "";
  return `${formatTime(start)}, for ${formatValue(recorded ? length : duration || length, "nanoseconds")}${recorded}`;
}

function selectionNotices({ profile, before, after }) {
  if (!profile.isDifference || !before === !after) return [];
  return [after ? "The base has no samples in this selection, so the percentages are of the newer profile"
    : "Only the base has samples in this selection"];
}

function showSummary(selection) {
  const { profile, before, after, truncatedBefore, truncatedAfter } = selection;
  const { current, base, isDifference } = profile;
  /* Percentages are rounded up, so that 0.0% means none. */
  const percent = (part, whole) => (profile.hidesTruncation ? null : Math.ceil(1000 * part / (whole || 1)) / 10);
  const bothSides = (...percents) =>
    percents.slice(isDifference ? 0 : 1).map((value) => (value === null ? "?" : `${value.toFixed(1)}%`)).join(" \u2192 ");
  const parts = [
    describeAmount(selection),
    `${bothSides(percent(truncatedBefore, before), percent(truncatedAfter, after))} truncated`,
  ];
  if (current.lostPercent !== null || base.lostPercent !== null) {
    parts.push(`${bothSides(base.lostPercent, current.lostPercent)} lost`);
  }
  if (current.start) parts.push(describeTime(current, profile.duration));
  if (base.start) parts.push(`base: ${describeTime(base, 0)}`);
  byId("summary").textContent = parts.join("  \xb7  ");

  const notices = [...profile.notices, ...selectionNotices(selection)];
  byId("notices").replaceChildren(...notices.map((notice) => element("li", "", notice)));
  byId("notices").hidden = !notices.length;
}

/* The button says how much time the idle threads have, which is all that is seen of them while they are folded. */
function showIdle({ profile, type, values }, isIdle, canFold) {
  const idleGroups = profile.groups.map(isIdle);
  const sum = values.reduce((total, value, id) => total + (idleGroups[profile.groupOf[id]] ? Math.abs(value) : 0), 0);
  byId("idle").textContent = `Idle threads \xb7 ${formatValue(sum, type.unit)}`;
  byId("idle").hidden = !canFold || !sum;
}

/* Explains why the profile has no samples, as [reason, the text of a button that helps, its action]. */
function whyProfileIsEmpty({ range, note, current }) {
  if (range && !range.last) return ["Nothing is stored yet. The first profile comes when the daemon's interval ends."];
  if (current.filesLeftOut && !current.start) return ["None of the files could be read."];
  if (range && !current.start) {
    return ["No profile is stored in this range.", "Show the latest profiles",
      () => loadRange(range.last - 15 * 60e3, range.last)];
  }
  if (current.lostPercent === 100) return ["All samples were lost."];
  if (range && addressFilters().length) {
    const filters = addressFilters().map(([key, value]) => visible(`${key}=${value}`)).join(", ");
    return [`No sample in this range matches ${filters}.`, "Remove the filters", () => loadWithout(() => true)];
  }
  if (note) return [`No sample is in the selection that this page was made with: ${note}`];
  if (range) return ["The processes that the daemon samples were idle in this range."];
  return ["The profile is empty. A program that sleeps or ends at once may never be sampled."];
}

/*
 * Explains, in the same form, why the graph is empty. The widest cause is tested first, since curing a narrower one
 * would not help.
 */
function whyGraphIsEmpty(tree, state, update) {
  const { selection } = tree;
  const { profile } = selection;
  const filters = FILTERS.filter(({ id }) => state[id]);
  if (!profile.values.some((values) => values.some(Boolean))) return whyProfileIsEmpty(profile);
  if (!selection.values.some(Boolean)) return [`Every value of ${selection.type.name} is zero; choose another type.`];
  if (!selection.ids.length) {
    return [`No sample matches ${filters.map(({ id }) => visible(state[id].replace(":", "="))).join(", ")}.`,
      "Remove the filters", () => update(Object.fromEntries(filters.map(({ id }) => [id, ""])), true)];
  }
  return ["The function at which the graph starts has no samples here.", "Show the whole graph",
    () => update({ from: "", zoom: "" }, true)];
}

function showWhyEmpty(tree, state, update) {
  byId("empty").hidden = tree.root.weight > 0;
  if (tree.root.weight > 0) return;
  const [reason, label, action] = whyGraphIsEmpty(tree, state, update);
  byId("empty-reason").textContent = reason;
  byId("empty-action").hidden = !action;
  byId("empty-action").textContent = label || "";
  byId("empty-action").onclick = action || null;
}
