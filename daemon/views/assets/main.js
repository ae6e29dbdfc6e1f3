/* Connects the parts. All that is shown follows from one state, which is a few strings in the URL's fragment. */
/* global byId, readProfile, NameShortener, StackSelection, foldRecursion, matchFunctions, Tree, Painter, Graph */
/* global FunctionTable, showDetails, FILTERS, MORE_CHOICES, parseChoice, groupFilter, showFilters, listMoreChoices */
/* global showSummary, showWhyEmpty, setUpRange, INTERPRETER, foldInterpreter, canFoldIdle, showIdle */
"use strict";

const profile = readProfile(JSON.parse(byId("data").textContent));
const withoutInterpreter = foldInterpreter(profile);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const DEFAULT_STATE = {
  view: "top-down",
  /* A deeper stack nearly always comes from recursion, and would fill many screens if it were not folded. */
  fold: (profile.showsInterpreter ? profile : withoutInterpreter).deepest > 400 ? "on" : "off",
  interpreter: profile.showsInterpreter ? "on" : "off",
  type: profile.types.length ? profile.types[profile.defaultType].name : "",
  unit: "",
  cgroup: "",
  process: "",
  thread: "",
  state: "",
  idle: profile.showsIdle ? "on" : "off",
  from: "",
  zoom: "",
  search: "",
  regex: "",
  select: "",
  sort: "self",
  table: "on",
  theme: "",
};

let state = null;

/* Returns a function that runs @compute again only if its arguments differ from the last call's. */
function memoized(compute) {
  let last = null;
  let result;
  return (...inputs) => {
    if (!last || inputs.some((input, i) => input !== last[i])) result = compute(...inputs);
    last = inputs;
    return result;
  };
}

const shortener = new NameShortener(profile.names);
const painter = new Painter(profile, shortener);
const graph = new Graph(painter, (node) =>
  update({ zoom: graph.scene.tree.pathOf(node), select: node.fn < 0 ? "" : profile.keyOf(node.fn) }, true));
const table = new FunctionTable(shortener, selectFunction, (sort) => update({ sort }));

const selectionOf = memoized((shown, typeName) => {
  const type = profile.types.findIndex(({ name }) => name === typeName);
  const accepts = groupFilter(state, FILTERS);
  const foldsIdle = state.idle !== "on" && canFoldIdle(profile, state);
  const selection = new StackSelection(shown, type < 0 ? profile.defaultType : type,
    (group) => accepts(group) && !(foldsIdle && group.idle));
  showSummary(selection);
  showIdle(selection, (group) => accepts(group) && group.idle, canFoldIdle(profile, state));
  showFilters(selection, state);
  return selection;
});
const foldedStacks = memoized(foldRecursion);
const treeOf = memoized((...inputs) => new Tree(...inputs));
const functionsMatching = memoized((query, mode) => matchFunctions(profile.names, query, mode));
const matchesOf = memoized((selection, found) => found && selection.search(found));
const renderTable = memoized((...inputs) => table.show(...inputs));

/* The details take a pass over every stack, so they wait until the graph is on the screen. */
let pendingDetails = 0;
const renderDetails = memoized((selection, fn) => {
  byId("details").setAttribute("aria-busy", "true");
  cancelAnimationFrame(pendingDetails);
  pendingDetails = requestAnimationFrame(() => {
    pendingDetails = requestAnimationFrame(() => {
      showDetails(selection, shortener, fn, selectFunction);
      byId("details").removeAttribute("aria-busy");
    });
  });
});

/* The legend is drawn in device pixels, so it is also redrawn when the browser's zoom changes. */
const renderTheme = memoized((theme, selection) => {
  document.documentElement.dataset.theme = theme;
  painter.setTheme(theme);
  byId("legend").replaceChildren(...painter.legend(selection));
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
});

function describeMatches(selection, matches) {
  const count = selection.functions.filter((fn) => matches.functions[fn]).length;
  if (!matches.isValid) return "Not a regular expression";
  if (count) return `Matched ${selection.share(matches.sum)} in ${count} function${count > 1 ? "s" : ""}`;
  const { fn, flags } = profile.places;
  const mayBeFolded = selection.profile !== profile &&
    flags.some((own, place) => own & INTERPRETER && matches.functions[fn[place]]);
  return mayBeFolded ? "No match outside the interpreter's frames" : "No match";
}

const renderMatched = memoized((selection, matches) => {
  byId("matched").value = matches ? describeMatches(selection, matches) : "";
});

function isExpression() {
  const found = functionsMatching(state.search, state.regex);
  return found ? found.isExpression : state.regex === "on";
}

function isDark() {
  return state.theme ? state.theme === "dark" : prefersDark.matches;
}

/* Returns the function that the reader selected, or -1 if it has no samples here. */
function selectedFunction() {
  const fn = profile.functionOf(state.select);
  return table.selection.functions.includes(fn) ? fn : -1;
}

/* Returns the function whose whole name was searched for, or else the first in the table. */
function firstFunction() {
  const found = functionsMatching(state.search, state.regex);
  return found && table.functions.includes(found.exact) ? found.exact : table.functions.length ? table.functions[0] : -1;
}

const detailedFunction = () => (selectedFunction() >= 0 ? selectedFunction() : firstFunction());

function startGraphAt(fn) {
  const key = fn < 0 ? "" : profile.keyOf(fn);
  update({ from: state.from === key ? "" : key, select: key, zoom: "" }, true);
}

function render() {
  const shown = state.interpreter === "on" ? profile : withoutInterpreter;
  const selection = selectionOf(shown, state.type, state.idle, ...FILTERS.map(({ id }) => state[id]));
  const inverted = state.view === "inverted";
  const stacks = state.fold === "on" ? foldedStacks(shown) : shown;
  const tree = treeOf(selection, stacks, inverted, profile.functionOf(state.from));
  const zoom = tree.nodeAt(state.zoom);
  const matches = matchesOf(selection, functionsMatching(state.search, state.regex));
  renderTable(selection, matches, state.sort);
  const selected = selectedFunction();
  const pressed = {
    "top-down": !inverted,
    inverted,
    fold: state.fold === "on",
    interpreter: state.interpreter === "on",
    idle: state.idle === "on",
    regex: isExpression(),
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
  showWhyEmpty(tree, state, update);
  table.mark(selected);
  graph.show({ tree, zoom, matches, selected });
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  state = Object.fromEntries(Object.entries(DEFAULT_STATE).map(([key, usual]) => [key, given.get(key) || usual]));
  /* A menu must not show a choice that filters nothing. */
  for (const { id } of FILTERS) state[id] = parseChoice(state[id]) ? state[id] : "";
  render();
}

/* With @isStep, the browser's Back button undoes the change. */
function update(changes, isStep) {
  if (Object.entries(changes).every(([key, value]) => state[key] === value)) return;
  state = { ...state, ...changes };
  render();
  const fragment = new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== DEFAULT_STATE[key]));
  history[isStep ? "pushState" : "replaceState"](null, "", `#${fragment}`);
}

function selectFunction(fn) {
  update({ select: profile.keyOf(fn) });
  graph.reveal(fn);
}

/* A new search or filter clears the selected function, so that the details follow what the table now lists. */
function search(changes) {
  if (!("search" in changes) || changes.search.trim()) update({ ...changes, select: "" });
  else update({ ...changes, regex: "" });
}

function chooseFilter(level) {
  const { id } = FILTERS[level];
  if (byId(id).value === MORE_CHOICES) {
    listMoreChoices(id);
    showFilters(table.selection, state);
    return;
  }
  const narrower = Object.fromEntries(FILTERS.slice(level).map((filter) => [filter.id, ""]));
  update({ ...narrower, [id]: byId(id).value, select: "" }, true);
}

const flipped = (key) => ({ [key]: state[key] === "on" ? "off" : "on" });
const setView = (view) => view !== state.view && update({ view, zoom: "" }, true);

/* A zoom is a path of frames, which the other view lacks. The selected function stays, and is brought into view. */
function flipInterpreter() {
  if (withoutInterpreter === profile) return;
  update({ ...flipped("interpreter"), zoom: "" }, true);
  if (selectedFunction() >= 0) graph.reveal(selectedFunction());
}

const BUTTONS = {
  "top-down": () => setView("top-down"),
  inverted: () => setView("inverted"),
  fold: () => update(flipped("fold")),
  interpreter: flipInterpreter,
  idle: () => update(flipped("idle"), true),
  regex: () => search({ regex: isExpression() ? "off" : "on" }),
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
  n: BUTTONS.interpreter,
  r: BUTTONS.fold,
  t: BUTTONS["table-button"],
  Escape: () => {
    if (state.search) search({ search: "" });
    else if (document.activeElement !== byId("search")) BUTTONS.reset();
    byId("graph").focus();
  },
};

function onKey(event) {
  const isTyping = event.target.matches("input, select") && (event.key !== "Escape" || event.target.form);
  if (!KEYS[event.key] || isTyping || byId("help").open || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
}

function listen() {
  for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
  FILTERS.forEach(({ id }, level) => byId(id).addEventListener("change", () => chooseFilter(level)));
  byId("type").addEventListener("change", () => update({ type: byId("type").value }));
  byId("search").addEventListener("input", () => search({ search: byId("search").value }));
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !state.search.trim() || firstFunction() < 0) return;
    selectFunction(firstFunction());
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
byId("interpreter").hidden = withoutInterpreter === profile;
if (profile.range) setUpRange(profile.range, profile.current.end > profile.range.since);
readFragment();
listen();
