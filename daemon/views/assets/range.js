/* Controls for a flame graph that the daemon serves: the picker of a time range, and the filters in the URL's query. */
/* global byId, element, visible, localTime, formatTime */
/* exported addressFilters, loadWithout, loadWith, loadRange, loadBase, setUpRange */
"use strict";

const isTimeParameter = (key) => /^(base[-_])?(since|until)$/.test(key);
const addressParameters = () => [...new URLSearchParams(location.search)];
const addressTimes = () => Object.fromEntries(addressParameters().filter(([key]) => isTimeParameter(key)));
const addressBase = () => Object.fromEntries(Object.entries(addressTimes()).filter(([key]) => key.startsWith("base")));

/* Returns the filters as [key, value]. The server has applied them, so removing one needs a new request. */
function addressFilters() {
  return addressParameters().filter(([key]) => key && !isTimeParameter(key));
}

/* Returns a query string with its "?". Colons are not escaped, so that times stay readable. */
function queryOf(filters, times) {
  return `?${new URLSearchParams([...filters, ...Object.entries(times)])}`.replace(/%3A/g, ":");
}

function rangeParameters(since, until, prefix = "") {
  const format = (time) => new Date(Math.max(0, time)).toISOString().replace(".000", "");
  return { [`${prefix}since`]: format(since), [`${prefix}until`]: format(until) };
}

/* Browsers make no request for a URL with a fragment if the rest of it is unchanged, so that case needs a reload. */
function load(query, fragment = location.hash) {
  if (query !== location.search) {
    location.assign(query + fragment);
    return;
  }
  history.replaceState(null, "", query + fragment);
  location.reload();
}

/* The fragment keeps the view, except what was selected within the old range. @overview is the next chart's time. */
function loadTimes(times, overview) {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const key of ["range", "base", "span", "overview"]) view.delete(key);
  if (overview) view.set("overview", overview);
  load(queryOf(addressFilters(), times), String(view) && `#${view}`);
}

function loadRange(since, until, overview) {
  loadTimes({ ...rangeParameters(since, until), ...addressBase() }, overview);
}

function loadBase(since, until, overview) {
  const own = Object.entries(addressTimes()).filter(([key]) => !key.startsWith("base"));
  loadTimes({ ...Object.fromEntries(own), ...rangeParameters(since, until, "base_") }, overview);
}

/* Loads the same time range without the filters whose index @isRemoved accepts. */
function loadWithout(isRemoved) {
  load(queryOf(addressFilters().filter((filter, index) => !isRemoved(index)), addressTimes()));
}

/* Loads the same time range with @value as the only filter of @key. */
function loadWith(key, value) {
  load(queryOf([...addressFilters().filter(([other]) => other !== key), [key, value]], addressTimes()));
}

/* The server counts back from its own clock, which may differ from the reader's. */
function loadLatest(duration) {
  loadTimes({ since: duration });
}

/*
 * A field shows whole seconds of local time, and the hour in which summer time ends occurs twice. So a field that has
 * not been edited means exactly @shown, and an edited one keeps its offset from UTC if it can.
 */
function pickedTime(field, shown) {
  const change = Date.parse(`${field.value}Z`) - Date.parse(`${localTime(shown)}Z`);
  if (!change) return shown;
  const moved = Math.floor(shown / 1000) * 1000 + change;
  return localTime(moved).startsWith(field.value) ? moved : new Date(field.value).getTime();
}

function removableChip(text, description, remove) {
  const button = element("button", "filter", element("span", "name", text), "\xd7");
  button.type = "button";
  button.title = button.ariaLabel = `Remove ${description}`;
  button.addEventListener("click", remove);
  return button;
}

function showAddressFilters(range) {
  const chips = addressFilters().map(([key, value]) => visible(`${key}=${value}`))
    .map((text, index) => removableChip(text, `the filter ${text}`, () => loadWithout((i) => i === index)));
  if (range.baseUntil) {
    const text = `base: ${formatTime(range.baseSince)} to ${formatTime(range.baseUntil)}`;
    chips.push(removableChip(text, `the ${text}`,
      () => load(queryOf(addressFilters(), rangeParameters(range.since, range.until)))));
  }
  byId("address-filters").replaceChildren(...chips);
}

/*
 * A link must show the same data to whoever opens it. So the URL gets absolute times, and ends before the samples that
 * are yet to be taken. An empty page keeps its URL, so that a reload can fill it. Returns the range as it is pinned.
 */
function pinRange(range, hasProfiles) {
  if (!hasProfiles) return range;
  const end = (since, until) => Math.max(since, Math.min(until, range.last));
  const baseUntil = range.baseUntil && end(range.baseSince, range.baseUntil);
  const pinned = { ...range, until: end(range.since, range.until), baseUntil };
  const base = pinned.baseUntil ? rangeParameters(pinned.baseSince, pinned.baseUntil, "base_") : {};
  const times = { ...rangeParameters(pinned.since, pinned.until), ...base };
  history.replaceState(null, "", queryOf(addressFilters(), times) + location.hash);
  return pinned;
}

/* @hasProfiles says whether any profile lies in @asked. Returns the range that the page shows. */
function setUpRange(asked, hasProfiles) {
  const range = pinRange(asked, hasProfiles);
  const { since, until } = range;
  const picked = () => [pickedTime(byId("since"), since), pickedTime(byId("until"), until)];
  const length = Math.max(until - since, 1000);
  const resetFields = () => {
    byId("since").value = localTime(since);
    byId("until").value = localTime(until);
    byId("until").setCustomValidity("");
    byId("duration").value = "";
  };
  resetFields();
  /* After Back, a browser restores what was typed into the fields in order to leave this page. */
  window.addEventListener("pageshow", resetFields);
  showAddressFilters(range);
  byId("range-bar").hidden = false;
  byId("stored").textContent = `Stored since ${formatTime(range.first)}`;
  byId("earlier").disabled = since <= range.first;
  /* Sampling goes on while a page for the present is being made. */
  byId("later").disabled = until >= range.last - Math.min(length / 2, 5000);
  byId("earlier").addEventListener("click", () => loadRange(since - length, since));
  byId("later").addEventListener("click", () => loadRange(until, until + length));
  byId("range").addEventListener("input", () => {
    const [start, end] = picked();
    byId("until").setCustomValidity(start > end ? "Choose a time after the start." : "");
  });
  byId("range").addEventListener("submit", (event) => {
    event.preventDefault();
    loadRange(...picked());
  });
  byId("latest").addEventListener("submit", (event) => {
    event.preventDefault();
    loadLatest(byId("duration").value.trim());
  });
  for (const button of document.querySelectorAll("[data-minutes]")) {
    button.addEventListener("click", () => loadLatest(`${button.dataset.minutes}m`));
  }
  return range;
}
