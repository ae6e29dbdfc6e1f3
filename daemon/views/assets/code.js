/*
 * The pane of source lines and instructions. Only a page that was made with --source has this script, which runs after
 * the others. It shows the function whose name the details show, and sums the same samples as the table.
 *
 * A row is [kind, places, line, depth, address, target, margin, origin, text], as in annotation/listing.h. Each address has
 * places of its own in such a page, and a row counts the stacks that have any of its places.
 */
/* global byId, element, visible, formatShare, profile, DEFAULT_STATE, state, update, readFragment, table, Tally */
/* global detailedFunction */
"use strict";

(() => {
  const KINDS = ["heading", "gap", "line", "inlined", "instruction", "origin"];
  const data = JSON.parse(byId("code-data").textContent);
  const functions = new Map(data.functions.map((each) => [visible(each.name), each]));

  function withId(id, made) {
    made.id = id;
    return made;
  }

  function column(id, label) {
    const made = withId(id, element("div", "code-column"));
    made.tabIndex = 0;
    made.setAttribute("role", "table");
    made.setAttribute("aria-label", label);
    return made;
  }

  const button = withId("code-button", element("button", "", "Code"));
  const close = withId("code-close", element("button", "", "Close"));
  const title = withId("code-name", element("h2", "name"));
  const caption = withId("code-caption", element("span", "name muted"));
  const remarks = withId("code-remarks", element("ul", ""));
  const lines = column("code-lines", "Source lines");
  const instructions = column("code-instructions", "Instructions");
  const pane = withId("code", element("section", "", element("div", "bar", title, caption, close), remarks,
    element("div", "code-columns", lines, instructions)));
  let shownName = null;
  /* For each column, this has the places and the element of each row that can have samples. */
  const sampledRows = new Map();

  function cell(className, ...children) {
    const made = element("span", className, ...children);
    made.setAttribute("role", "cell");
    return made;
  }

  function showAmount(amountCell, value, whole, selection) {
    amountCell.textContent = value ? formatShare(value, whole) : "";
    amountCell.title = value ? selection.value(value, false) : "";
    amountCell.style.setProperty("--part", `${value && Math.min(100, 100 * value / whole)}%`);
  }

  /* Of a difference, the pane shows the newer side. */
  function showAmounts(rows, selection, whole) {
    const { values, sides: [, { ids }], profile: { prefixes } } = selection;
    const { place, leaf, subtreeEnd } = prefixes;
    const rowOf = new Int32Array(profile.places.fn.length).fill(-1);
    rows.forEach(({ places }, row) => places.forEach((each) => {
      rowOf[each] = row;
    }));
    const sums = prefixes.sumNodes(ids, values);
    const totals = new Tally(rows.length, subtreeEnd);
    const selves = new Float64Array(rows.length);
    for (let node = 1; node < sums.length; node++) {
      if (rowOf[place[node]] >= 0) totals.add(rowOf[place[node]], node, sums[node]);
    }
    for (const id of ids) {
      if (leaf[id] && rowOf[place[leaf[id]]] >= 0) selves[rowOf[place[leaf[id]]]] += values[id];
    }
    rows.forEach(({ made }, row) => {
      showAmount(made.children[0], selves[row], whole, selection);
      showAmount(made.children[1], totals.sums[row], whole, selection);
      made.dataset.total = totals.sums[row];
    });
  }

  function textCell(kind, depth, target, margin, origin, text) {
    const made = cell("code-text", element("span", "code-margin", margin && `${margin} `));
    if (kind === "inlined") made.append("  ".repeat(depth));
    if (origin) made.append(element("span", "code-place", `${visible(origin)}  `));
    if (kind === "gap") made.append("\u2026 ");
    made.append(target ? element("button", "code-jump", visible(text)) : visible(text));
    return made;
  }

  function rowElement([kindIndex, , line, depth, address, target, margin, origin, text]) {
    const kind = KINDS[kindIndex];
    const made = element("div", `code-row code-${kind}`);
    made.setAttribute("role", "row");
    if (kind === "heading") {
      made.append(cell("code-amount", "Self"), cell("code-amount", "Total"), cell("code-text", visible(text)));
      return made;
    }
    made.append(cell("code-amount"), cell("code-amount"),
      cell("code-number", address || (kind === "line" && line ? String(line) : "")),
      textCell(kind, depth, target, margin, origin, text));
    Object.assign(made.dataset, { line, address, target, total: 0 });
    return made;
  }

  function reveal(row) {
    if (row) row.parentElement.parentElement.scrollTop = row.offsetTop - row.parentElement.parentElement.clientHeight / 2;
  }

  const rowsOf = (list) => [...list.querySelectorAll(".code-row[data-line]")];
  const hottestOf = (rows) =>
    rows.reduce((best, row) => (Number(row.dataset.total) > Number(best.dataset.total) ? row : best), rows[0]);

  function fill(list, rows) {
    const body = element("div", "code-rows");
    sampledRows.set(list, []);
    for (const row of rows) {
      const made = body.appendChild(rowElement(row));
      if (row[1].length) sampledRows.get(list).push({ places: row[1], made });
    }
    body.style.setProperty("--digits", rows.reduce((most, row) => Math.max(most, (row[4] || String(row[2])).length), 0));
    list.hidden = !rows.length;
    list.replaceChildren(body);
  }

  function showFunction(name, found) {
    const absence = name
      ? `This page has the code of only its ${functions.size} hottest functions; \`unspool annotate\` shows any other`
      : "Select a function";
    const texts = !found ? [absence] : found.lines.length || found.instructions.length || found.remarks.length
      ? found.remarks : ["No file holds this code"];
    title.textContent = title.title = name;
    remarks.replaceChildren(...texts.map((text) => element("li", "", visible(text[0].toUpperCase() + text.slice(1)))));
    remarks.hidden = !texts.length;
    fill(lines, found ? found.lines : []);
    fill(instructions, found ? found.instructions : []);
  }

  /* A change of the range or of a filter changes only the amounts, so the reader keeps their place in the code. */
  function render() {
    if (pane.hidden) return;
    const { selection } = table;
    const fn = detailedFunction();
    const name = profile.names[fn] || "";
    const isNew = name !== shownName;
    const whole = selection.sides[1].total[fn] || 0;
    shownName = name;
    if (isNew) showFunction(name, functions.get(name));
    caption.textContent = caption.title = !functions.has(name) ? ""
      : `Shares of its ${selection.value(whole, false)} of ${selection.type.name}` +
        (selection.profile.isDifference ? " on the newer side" : "");
    for (const list of [lines, instructions]) {
      showAmounts(sampledRows.get(list), selection, whole);
      if (isNew) reveal(hottestOf(rowsOf(list)));
    }
  }

  function mark(isMarked) {
    for (const row of [...rowsOf(lines), ...rowsOf(instructions)]) row.classList.toggle("code-marked", isMarked(row));
  }

  /* A click on a jump goes to its target. Any other click marks a line and its instructions. */
  function onClick(event) {
    const row = event.target.closest(".code-row[data-line]");
    if (!row || !getSelection().isCollapsed) return;
    if (event.target.matches(".code-jump")) {
      const all = rowsOf(instructions);
      const distance = (other) => Math.abs(other.offsetTop - row.offsetTop);
      /* Two builds may both have the address. */
      const [target] = all.filter((other) => other.dataset.address === row.dataset.target)
        .sort((a, b) => distance(a) - distance(b));
      mark((other) => other === target);
      reveal(target);
      return;
    }
    mark((other) => other.dataset.line === row.dataset.line && row.dataset.line !== "0");
    reveal(hottestOf(rowsOf(lines.contains(row) ? instructions : lines).filter((other) => other.matches(".code-marked"))));
  }

  function followState() {
    if (pane.hidden === (state.code !== "on")) return;
    pane.hidden = state.code !== "on";
    button.setAttribute("aria-pressed", !pane.hidden);
    /* The pane takes its room from the graph, which is drawn again for its new size. */
    window.dispatchEvent(new Event("resize"));
    shownName = null;
    render();
  }

  function setOpen(isOpen) {
    update({ code: isOpen ? "on" : "off" });
    followState();
  }

  button.title = "Show the source lines and the instructions of this function (s)";
  button.setAttribute("aria-pressed", false);
  button.addEventListener("click", () => setOpen(pane.hidden));
  close.addEventListener("click", () => {
    setOpen(false);
    button.focus();
  });
  pane.hidden = true;
  pane.setAttribute("aria-label", "The code of the selected function");
  pane.addEventListener("click", onClick);
  document.addEventListener("keydown", (event) => {
    if (event.target.matches("input, select") || byId("help").open) return;
    if (event.key === "s" && !event.ctrlKey && !event.altKey && !event.metaKey) setOpen(pane.hidden);
  });
  byId("footer").before(pane);
  byId("merge").before(button);
  byId("help-close").before(withId("code-sources", element("section", "", element("h3", "", "Source in this page"),
    element("p", "", "The key s shows the code of the selected function. This page holds lines of these files:"),
    ...(data.sources.length ? data.sources : ["none"]).map((path) => element("p", "muted", visible(path))))));
  new MutationObserver(render).observe(byId("details-name"), { childList: true });
  /* The link keeps whether the pane is open. */
  DEFAULT_STATE.code = "off";
  readFragment();
  followState();
  window.addEventListener("popstate", followState);
})();
