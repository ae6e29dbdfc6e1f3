/* The table of functions, and the callers, callees and lines of the one that is selected. */
/* global byId, element, baseName, NOISE_MARK */
/* exported FunctionTable, showDetails */
"use strict";

const directionOf = (selection, value) =>
  (!selection.signed || !selection.rounded(value) ? "" : value > 0 ? "more" : "less");

const isNoisy = (selection, fn, column) =>
  Boolean(selection.noise && selection.rounded(selection[column][fn]) && selection.noise.ofFunction(fn, column));

function nameElement(tag, className, text) {
  const made = element(tag, className, text.slice(0, 1000));
  made.title = text;
  return made;
}

class FunctionTable {
  constructor(shortener, onSelect, onSort) {
    this.shortener = shortener;
    this.body = byId("rows");
    this.headers = [...byId("functions").tHead.rows[0].cells];
    this.onSelect = onSelect;
    this.functions = [];
    for (const header of this.headers) {
      header.addEventListener("click", () => onSort(this.nextSort(header)));
    }
    this.body.addEventListener("click", (event) => this.choose(event.target.closest("tr")));
    this.body.addEventListener("keydown", (event) => {
      const row = event.target;
      const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Enter: row, " ": row }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      this.choose(next);
    });
    byId("more").addEventListener("click", () => this.addRows(1000));
  }

  choose(row) {
    if (!row) return;
    row.focus();
    this.onSelect(this.functions[row.sectionRowIndex]);
  }

  /* The amounts of a difference have three orders: by size, increases first, and decreases first. */
  nextSort(header) {
    const column = header.dataset.sort;
    const hasSigns = this.selection.signed && header.classList.contains("amount");
    const sorts = [column, ...(hasSigns ? [`+${column}`] : []), `-${column}`];
    return sorts[(sorts.indexOf(this.sort) + 1) % sorts.length];
  }

  /* @sort names a column. With the prefix "+" or "-", amounts are sorted by signed value; "-" also reverses text. */
  show(selection, matches, sort) {
    const { names } = selection.profile;
    const [, sign, column] = /^([+-]?)(.*)$/s.exec(sort);
    const bySize = (sums) => (a, b) => Math.abs(sums[b]) - Math.abs(sums[a]);
    const byAmount = (sums) => (sign ? (a, b) => sums[b] - sums[a] : bySize(sums));
    const byText = (texts) => (a, b) => (texts[a] > texts[b]) - (texts[a] < texts[b]);
    const orders = new Map([
      ["self", () => byAmount(selection.self)],
      ["total", () => byAmount(selection.total)],
      ["name", () => byText(names)],
      ["module", () => byText(names.map((name, fn) => selection.moduleNames(fn)))],
    ]);
    const direction = sign === "-" ? -1 : 1;
    const tie = bySize(column === "self" ? selection.total : selection.self);
    const order = orders.has(column) ? orders.get(column)() : tie;
    this.selection = selection;
    this.sort = sort;
    this.functions = selection.functions.filter((fn) => !matches || matches.functions[fn])
      .sort((a, b) => direction * order(a, b) || tie(a, b));
    for (const header of this.headers) {
      const isAmount = header.classList.contains("amount");
      const way = isAmount && selection.signed && !sign ? "other" : isAmount === direction > 0 ? "descending" : "ascending";
      header.setAttribute("aria-sort", header.dataset.sort === column ? way : "none");
      header.title = isAmount && selection.signed ? "Sort by size, then increases first, then decreases first" : "";
    }
    byId("table-pane").scrollTop = 0;
    this.body.replaceChildren();
    this.current = null;
  }

  /* Adds the first rows. Rows are slow to lay out, so while a drag lasts, it adds only about as many as are in sight. */
  fill(isPreview) {
    const wanted = isPreview ? Math.ceil(innerHeight / 60) : 100;
    if (this.body.rows.length < wanted) this.addRows(wanted - this.body.rows.length);
  }

  amountCell(fn, column) {
    const { selection } = this;
    const value = selection[column][fn];
    const isNoise = isNoisy(selection, fn, column);
    const cell = element("td", `amount ${isNoise ? "noise" : directionOf(selection, value)}`,
      element("span", "value", selection.value(value)), " ",
      element("span", "share", (isNoise ? NOISE_MARK : "") + selection.share(value)));
    if (isNoise) cell.title = "Sampling alone could cause this change";
    cell.style.setProperty("--part", `${Math.min(100, 100 * Math.abs(value) / selection.whole)}%`);
    return cell;
  }

  addRows(count) {
    const shown = this.body.rows.length;
    this.body.append(...this.functions.slice(shown, shown + count).map((fn, i) => {
      const row = element("tr", "", this.amountCell(fn, "self"), this.amountCell(fn, "total"),
        element("td", "", this.shortener.element(fn)), nameElement("td", "module", this.selection.moduleNames(fn)));
      row.tabIndex = shown + i ? -1 : 0;
      return row;
    }));
    const left = this.functions.length - this.body.rows.length;
    byId("more").hidden = !left;
    byId("more").textContent = `${left.toLocaleString("en-US")} more`;
  }

  /* The table is one stop for the Tab key: its selected row, or else its first. */
  mark(fn) {
    const { rows } = this.body;
    const row = rows[this.functions.indexOf(fn)] || null;
    if (row === this.current) return;
    if (this.current) this.current.removeAttribute("aria-current");
    (this.current || rows[0]).tabIndex = -1;
    (row || rows[0]).tabIndex = 0;
    this.current = row;
    if (!row) return;
    row.setAttribute("aria-current", "true");
    row.scrollIntoView({ block: "nearest" });
  }
}

function showDetails(selection, shortener, fn, onSelect) {
  const LONGEST_LIST = 30;
  const { names, texts, places } = selection.profile;
  byId("details").hidden = fn < 0;
  for (const id of ["details-name", "details-amounts", "callers", "callees", "lines"]) byId(id).replaceChildren();
  if (fn < 0) return;

  const { callers, callees, lines } = selection.neighbours(fn);
  const entry = (tag, value, name) => element(tag, "",
    element("span", `share ${directionOf(selection, value)}`, selection.share(value)), " ", name);
  const link = ([other, value]) => {
    const button = entry("button", value, shortener.element(other));
    button.addEventListener("click", () => {
      onSelect(other);
      byId("merge").focus();
    });
    return button;
  };
  /* The folder goes last, so that a narrow window cuts it off rather than the file's name. */
  const line = ([place, value]) => {
    const path = texts[places.file[place]];
    const made = entry("div", value, element("span", "source", nameElement("span", "name", baseName(path)),
      places.line[place] ? `:${places.line[place]}` : ""));
    made.append(nameElement("span", "name folder", path.slice(0, path.lastIndexOf("/") + 1)));
    return made;
  };
  const fill = (id, items, make) => {
    const left = items.length - LONGEST_LIST;
    const end = left > 0 ? `and ${left} more` : items.length ? "" : "none";
    byId(id).replaceChildren(...items.slice(0, LONGEST_LIST).map((item) => element("li", "", make(item))),
      ...(end ? [element("li", "muted", end)] : []));
  };

  byId("details-name").textContent = names[fn];
  const amount = (column) =>
    selection.amount(selection[column][fn]) + (isNoisy(selection, fn, column) ? " within noise" : "");
  byId("details-amounts").textContent = `Self ${amount("self")}, total ${amount("total")}`;
  fill("callers", callers, link);
  fill("callees", callees, link);
  fill("lines", lines, line);
  byId("lines-section").hidden = !lines.length;
}
