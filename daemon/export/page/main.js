/* Everything on the page follows from one state, a few strings that the URL's fragment holds. */
/* global byId, readProfile, StackSelection, foldRecursion, Tree, Painter, Graph */
/* global FunctionTable, showDetails, FILTERS, groupFilter, showFilters, showSummary, setUpRange */
"use strict";

const profile = readProfile(JSON.parse(byId("data").textContent));
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const DEFAULT_STATE = {
  view: "top-down",
  /* Deeper than this, a stack is nearly always recursion, and unfolded it fills many screens. */
  fold: profile.deepest > 400 ? "on" : "off",
  type: profile.types.length ? profile.types[profile.defaultType].name : "",
  unit: "",
  cgroup: "",
  process: "",
  thread: "",
  from: "",
  zoom: "",
  search: "",
  select: "",
  sort: "self",
  table: "on",
  theme: "",
};

let state = null;

/* Runs @compute again only if its arguments differ from the last time. */
function remembering(compute) {
  let last = null;
  let result;
  return (...inputs) => {
    if (!last || inputs.some((input, i) => input !== last[i])) result = compute(...inputs);
    last = inputs;
    return result;
  };
}

const painter = new Painter(profile);
const graph = new Graph(painter, (node) =>
  update({ zoom: graph.scene.tree.pathOf(node), select: node.fn < 0 ? "" : profile.keyOf(node.fn) }, true));
const table = new FunctionTable(selectFunction, (sort) => update({ sort }));

const selectionOf = remembering((typeName) => {
  const type = profile.types.findIndex(({ name }) => name === typeName);
  const selection = new StackSelection(profile, type < 0 ? profile.defaultType : type, groupFilter(state, FILTERS));
  showSummary(selection);
  showFilters(selection, state);
  return selection;
});
const foldedStacks = remembering(() => foldRecursion(profile));
const treeOf = remembering((...inputs) => new Tree(...inputs));
const matchesOf = remembering((selection, query) => (query ? selection.search(query) : null));
const renderTable = remembering((...inputs) => table.show(...inputs));

/* The details take a pass over every stack, so they wait until the graph is on the screen. */
let pendingDetails = 0;
const renderDetails = remembering((selection, fn) => {
  byId("details").setAttribute("aria-busy", "true");
  cancelAnimationFrame(pendingDetails);
  pendingDetails = requestAnimationFrame(() => {
    pendingDetails = requestAnimationFrame(() => {
      showDetails(selection, fn, selectFunction);
      byId("details").removeAttribute("aria-busy");
    });
  });
});

/* The legend's pixels are the screen's, so it follows the browser's zoom too. */
const renderTheme = remembering((theme, selection) => {
  document.documentElement.dataset.theme = theme;
  painter.setTheme(theme);
  byId("legend").replaceChildren(...painter.legend(selection));
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
});

const renderMatched = remembering((selection, matches) => {
  const count = matches ? selection.functions.filter((fn) => matches.functions[fn]).length : 0;
  byId("matched").value = !matches ? "" : !count ? "No match"
    : `Matched ${selection.share(matches.sum)} in ${count} function${count > 1 ? "s" : ""}`;
});

function isDark() {
  return state.theme ? state.theme === "dark" : prefersDark.matches;
}

/* Until the reader selects one, the table's first. */
function detailedFunction() {
  const selected = profile.functionOf(state.select);
  return selected >= 0 || !table.functions.length ? selected : table.functions[0];
}

function startGraphAt(fn) {
  const key = fn < 0 ? "" : profile.keyOf(fn);
  update({ from: state.from === key ? "" : key, select: key, zoom: "" }, true);
}

function render() {
  const selection = selectionOf(state.type, ...FILTERS.map(({ id }) => state[id]));
  const inverted = state.view === "inverted";
  const tree = treeOf(selection, state.fold === "on" ? foldedStacks() : profile, inverted, profile.functionOf(state.from));
  const zoom = tree.nodeAt(state.zoom);
  const matches = matchesOf(selection, state.search);
  const selected = profile.functionOf(state.select);
  renderTable(selection, matches, state.sort);
  const pressed = {
    "top-down": !inverted,
    inverted,
    fold: state.fold === "on",
    "table-button": state.table === "on",
    merge: tree.origin >= 0 && tree.origin === detailedFunction(),
  };
  for (const [id, isPressed] of Object.entries(pressed)) byId(id).setAttribute("aria-pressed", isPressed);
  byId("reset").disabled = !zoom.parent && tree.origin < 0;
  byId("panels").hidden = state.table !== "on";
  byId("type").value = selection.type.name;
  if (byId("search").value !== state.search) byId("search").value = state.search;
  renderTheme(isDark() ? "dark" : "light", selection, window.devicePixelRatio);
  renderMatched(selection, matches);
  renderDetails(selection, detailedFunction());
  table.mark(selected);
  graph.show({ tree, zoom, matches, selected });
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  state = Object.fromEntries(Object.entries(DEFAULT_STATE).map(([key, usual]) => [key, given.get(key) || usual]));
  render();
}

/* With @isStep, the browser's Back button undoes the change. */
function update(changes, isStep) {
  if (Object.entries(changes).every(([key, value]) => state[key] === value)) return;
  state = { ...state, ...changes };
  render();
  const fragment = new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]));
  history[isStep ? "pushState" : "replaceState"](null, "", `${location.href.split("#")[0]}#${fragment}`);
}

function selectFunction(fn) {
  update({ select: profile.keyOf(fn) });
  graph.reveal(fn);
}

const flipped = (key) => ({ [key]: state[key] === "on" ? "off" : "on" });
const setView = (view) => view !== state.view && update({ view, zoom: "" }, true);

const BUTTONS = {
  "top-down": () => setView("top-down"),
  inverted: () => setView("inverted"),
  fold: () => update(flipped("fold")),
  reset: () => update({ zoom: "", from: "", select: "" }, true),
  merge: () => startGraphAt(detailedFunction()),
  "table-button": () => update(flipped("table")),
  theme: () => update({ theme: isDark() ? "light" : "dark" }),
  "help-button": () => byId("help").showModal(),
  "help-close": () => byId("help").close(),
};

const KEYS = {
  "/": () => {
    byId("search").focus();
    byId("search").select();
  },
  "?": BUTTONS["help-button"],
  i: () => setView(state.view === "inverted" ? "top-down" : "inverted"),
  m: BUTTONS.merge,
  r: BUTTONS.fold,
  t: BUTTONS["table-button"],
  Escape: () => {
    if (state.search) update({ search: "" });
    else if (document.activeElement !== byId("search")) BUTTONS.reset();
    byId("graph").focus();
  },
};

function onKey(event) {
  const isTyping = event.target.matches("input, select") && event.key !== "Escape";
  if (!KEYS[event.key] || isTyping || byId("help").open || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
}

function listen() {
  for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
  FILTERS.forEach(({ id }, level) => byId(id).addEventListener("change", () => {
    const narrower = Object.fromEntries(FILTERS.slice(level).map((filter) => [filter.id, ""]));
    update({ ...narrower, [id]: byId(id).value }, true);
  }));
  byId("type").addEventListener("change", () => update({ type: byId("type").value }));
  byId("search").addEventListener("input", () => update({ search: byId("search").value }));
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !table.functions.length) return;
    selectFunction(table.functions[0]);
    byId("graph").focus();
  });
  document.addEventListener("keydown", onKey);
  window.addEventListener("popstate", readFragment);
  window.addEventListener("resize", render);
  prefersDark.addEventListener("change", render);
}

byId("title").textContent = byId("title").title = profile.title;
document.title = [profile.title, "unspool"].filter(Boolean).join(" \u2013 ");
byId("note").textContent = profile.note;
byId("note").hidden = !profile.note;
byId("comments").textContent = profile.comments.join("\n");
byId("about").hidden = !profile.comments.length;
byId("type").append(...profile.types.map(({ name }) => new Option(name, name)));
byId("type").hidden = profile.types.length < 2;
if (profile.range) setUpRange(profile.range);
readFragment();
listen();
