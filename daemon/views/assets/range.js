/* Controls for a flame graph that the daemon serves: the picker of a time range, and the filters in the URL's query. */
/* global byId, element, visible, localTime, formatTime */
/* exported addressFilters, loadWithout, loadRange, setUpRange */
"use strict";

const isTimeParameter = (key) => key === "since" || key === "until";

/* Returns the filters as [key, value]. The server has applied them, so removing one needs a new request. */
function addressFilters() {
  return [...new URLSearchParams(location.search)].filter(([key]) => key && !isTimeParameter(key));
}

/* Returns a query string with its "?". Colons are not escaped, so that times stay readable. */
function queryOf(filters, times) {
  return `?${new URLSearchParams([...filters, ...Object.entries(times)])}`.replace(/%3A/g, ":");
}

function rangeParameters(since, until) {
  const format = (time) => new Date(Math.max(0, time)).toISOString().replace(".000", "");
  return { since: format(since), until: format(until) };
}

/*
 * Loads @query and keeps the fragment, which holds the view. Browsers make no request for a URL with a fragment if the
 * rest of it is unchanged, so that case needs a reload.
 */
function load(query) {
  if (query === location.search) location.reload();
  else location.assign(query + location.hash);
}

function loadRange(since, until) {
  load(queryOf(addressFilters(), rangeParameters(since, until)));
}

/* Loads the same time range without the filters whose index @isRemoved accepts. */
function loadWithout(isRemoved) {
  const times = [...new URLSearchParams(location.search)].filter(([key]) => isTimeParameter(key));
  load(queryOf(addressFilters().filter((filter, index) => !isRemoved(index)), Object.fromEntries(times)));
}

/* The server counts back from its own clock, which may differ from the reader's. */
function loadLatest(duration) {
  load(queryOf(addressFilters(), { since: duration }));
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

function showAddressFilters() {
  byId("address-filters").replaceChildren(...addressFilters().map(([key, value], index) => {
    const text = visible(`${key}=${value}`);
    const button = element("button", "filter", element("span", "name", text), "\xd7");
    button.type = "button";
    button.title = button.ariaLabel = `Remove the filter ${text}`;
    button.addEventListener("click", () => loadWithout((i) => i === index));
    return button;
  }));
}

/* @hasProfiles says whether any stored profile lies in @range. */
function setUpRange(range, hasProfiles) {
  /*
   * A link must show the same data to whoever opens it. So the URL gets absolute times, and ends before the profiles
   * that are yet to be stored. An empty page keeps its URL, so that a reload can fill it.
   */
  const { since } = range;
  const until = hasProfiles ? Math.max(since, Math.min(range.until, range.last)) : range.until;
  if (hasProfiles) history.replaceState(null, "", queryOf(addressFilters(), rangeParameters(since, until)) + location.hash);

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
  showAddressFilters();
  byId("range-bar").hidden = false;
  byId("stored").textContent =
    range.last ? `Stored: ${formatTime(range.first)} to ${formatTime(range.last)}` : "Nothing is stored yet";
  byId("earlier").disabled = since <= range.first;
  byId("later").disabled = until >= range.last;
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
}
