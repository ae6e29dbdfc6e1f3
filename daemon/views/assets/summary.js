/* Describes the samples: how many there are, which are missing, or why there are none. */
/* global byId, element, visible, formatValue, formatTime, FILTERS, addressFilters, loadWithout, loadRange */
/* global formatLength, groupFilter */
/* exported showSummary, showIdle, showWhyEmpty, whyNoTimes */
"use strict";

function describeAmount(selection) {
  const { profile, type, before, after, counts, noise } = selection;
  const amount = (value) => selection.value(value, false);
  if (profile.isDifference) {
    const change = before || !after ? selection.share(after - before) : "new";
    const isNoise = noise && selection.rounded(after - before) && noise.ofTotal();
    return `${type.name}: ${amount(before)} \u2192 ${amount(after)} (${change}${isNoise ? ", within noise" : ""})`;
  }
  if (!counts || type === profile.types[profile.countType]) return `${type.name}: ${amount(after - before)}`;
  const count = selection.ids.reduce((sum, id) => sum + Math.abs(counts[id]), 0);
  return `${type.name}: ${amount(after - before)} in ${formatValue(count, profile.types[profile.countType].unit)} samples`;
}

/* Merged profiles may leave gaps between them, or overlap. */
function describeTime({ start, end }, duration) {
  const length = (end - start) * 1e6;
  if (!length) return formatTime(start);
  const recorded = duration && Math.abs(duration - length) > 0.01 * length + 2e6
    ? ` (${formatValue(duration, "nanoseconds")} recorded)` : "";
  return `${formatTime(start)}, for ${formatValue(recorded ? length : duration || length, "nanoseconds")}${recorded}`;
}

function describeRanges({ profile, range, base }) {
  const length = ({ since, until }) => formatLength(until - since);
  if (base) return `per second, of ${length(base)} \u2192 ${length(range)}`;
  return `${profile.times.origin ? `${formatTime(profile.times.origin + range.since)}, ` : ""}for ${length(range)}`;
}

/* Says why the page has no timeline. */
function whyNoTimes({ timesState, isDifference }) {
  if (isDifference) return "a difference between two profiles has no times";
  if (timesState === "too many") return "there are too many samples to keep the time of each; select less time";
  return timesState === "damaged" ? "the times of the samples are damaged"
    : "the profile, or one of those merged into it, does not hold the times of its samples";
}

function timeNotices(profile, state, ranges) {
  if (ranges) return ranges.lacksBase ? ["The range to compare with lies outside this profile"] : [];
  if (state.range) return [`The link's range of time was not applied, because ${whyNoTimes(profile)}`];
  const isUnexpected = ["too many", "damaged"].includes(profile.timesState) && !profile.isDifference;
  return isUnexpected ? [`There is no timeline, because ${whyNoTimes(profile)}`] : [];
}

/* A banner that came and went during a drag would move the timeline under the pointer, so two ranges get none. */
function selectionNotices({ profile, before, after, base }) {
  if (!profile.isDifference || base || !before === !after) return [];
  return [after ? "The base has no samples in this selection, so the percentages are of the newer profile"
    : "Only the base has samples in this selection"];
}

function showSummary(selection, state, ranges) {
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
    /* Lost samples have no times, so their share is that of the whole profile. */
    parts.push(selection.range ? `${current.lostPercent.toFixed(1)}% lost overall`
      : `${bothSides(base.lostPercent, current.lostPercent)} lost`);
  }
  if (selection.range) parts.push(describeRanges(selection));
  else if (current.start) parts.push(describeTime(current, profile.duration));
  if (base.start) parts.push(`base: ${describeTime(base, 0)}`);
  byId("summary").textContent = parts.join("  \xb7  ");

  const notices = [...profile.notices, ...timeNotices(profile, state, ranges), ...selectionNotices(selection)];
  byId("notices").replaceChildren(...notices.map((notice) => element("li", "", notice)));
  byId("notices").hidden = !notices.length;
}

/* The button says how much time the idle threads have, which is all that is seen of them while they are folded. */
function showIdle({ profile, type, values, base }, isIdle, canFold, allValues) {
  const idleGroups = profile.groups.map(isIdle);
  const sum = values.reduce((total, value, id) => total + (idleGroups[profile.groupOf[id]] ? Math.abs(value) : 0), 0);
  byId("idle").textContent = `Idle threads \xb7 ${formatValue(sum, type.unit)}`;
  if (base) byId("idle").textContent = "Idle threads";
  /* A range leaves the button as it is for the whole time, so that the bar does not move. */
  byId("idle").hidden = !canFold || !allValues.some((value, id) => value && idleGroups[profile.groupOf[id]]);
}

/* Explains why the profile has no samples, as [reason, the text of a button that helps, its action]. */
function whyProfileIsEmpty({ range, note, current }) {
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
  const allValues = profile.values[profile.types.indexOf(selection.type)];
  const accepted = profile.groups.map(groupFilter(state, FILTERS));
  if (selection.range && !selection.ids.length && allValues.some((value, id) => value && accepted[profile.groupOf[id]])) {
    const isOutside = selection.range.since === selection.range.until;
    return [isOutside ? "The selected range lies outside this profile." : "No sample is in the selected range of time.",
      "Clear the range", () => update({ range: "", base: "" }, true)];
  }
  if (!allValues.some(Boolean)) return [`Every value of ${selection.type.name} is zero; choose another type.`];
  if (!selection.ids.length) {
    return [`No sample matches ${filters.map(({ id }) => visible(state[id].replace(":", "="))).join(", ")}.`,
      "Remove the filters", () => update(Object.fromEntries(filters.map(({ id }) => [id, ""])), true)];
  }
  if (tree.rangeOf) {
    return ["This thread has no samples in the time that is shown.", "Show the whole time",
      () => update({ range: "", span: "" }, true)];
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
