/* The table of functions, and the callers, callees and lines of the one that is selected. */
/* global byId, element, baseName */
/* exported FunctionTable, showDetails */
"use strict";

const directionOf = (selection, value) => (!selection.signed || !value ? "" : value > 0 ? "more" : "less");

function nameElement(tag, className, text) {
  const made = element(tag, className, text.slice(0, 1000));
  made.title = text;
  return made;
}

class FunctionTable {
  constructor(onSelect, onSort) {
    this.body = byId("rows");
    this.headers = [...byId("functions").tHead.rows[0].cells];
    this.onSelect = onSelect;
    this.functions = [];
    for (const header of this.headers) {
      const column = header.dataset.sort;
      header.addEventListener("click", () => onSort(this.sort === column ? `-${column}` : column));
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

  /* @sort is a column, after "-" if it is reversed. */
  show(selection, matches, sort) {
    const { names, texts, moduleOf } = selection.profile;
    const bySize = (sums) => (a, b) => Math.abs(sums[b]) - Math.abs(sums[a]);
    const byText = (textOf) => (a, b) => (textOf(a) > textOf(b)) - (textOf(a) < textOf(b));
    const orders = new Map([
      ["self", bySize(selection.self)],
      ["total", bySize(selection.total)],
      ["name", byText((fn) => names[fn])],
      ["module", byText((fn) => baseName(texts[moduleOf[fn]]))],
    ]);
    const column = sort.replace("-", "");
    const direction = column === sort ? 1 : -1;
    const tie = orders.get(column === "self" ? "total" : "self");
    const order = orders.get(column) || tie;
    this.selection = selection;
    this.sort = sort;
    this.functions = selection.functions.filter((fn) => !matches || matches.functions[fn])
      .sort((a, b) => direction * order(a, b) || tie(a, b));
    for (const header of this.headers) {
      const descends = header.classList.contains("amount") === direction > 0;
      header.setAttribute("aria-sort", header.dataset.sort !== column ? "none" : descends ? "descending" : "ascending");
    }
    this.body.replaceChildren();
    this.current = null;
    byId("table-pane").scrollTop = 0;
    this.addRows(100);
  }

  amountCell(value) {
    const { selection } = this;
    const cell = element("td", `amount ${directionOf(selection, value)}`,
      element("span", "value", selection.value(value)), " ", element("span", "share", selection.share(value)));
    cell.style.setProperty("--part", `${Math.min(100, 100 * Math.abs(value) / selection.whole)}%`);
    return cell;
  }

  addRows(count) {
    const { self, total, profile } = this.selection;
    const shown = this.body.rows.length;
    this.body.append(...this.functions.slice(shown, shown + count).map((fn, i) => {
      const row = element("tr", "", this.amountCell(self[fn]), this.amountCell(total[fn]),
        nameElement("td", "", profile.names[fn]),
        nameElement("td", "module", baseName(profile.texts[profile.moduleOf[fn]])));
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

function showDetails(selection, fn, onSelect) {
  const LONGEST_LIST = 30;
  const { names, texts, places } = selection.profile;
  byId("details").hidden = fn < 0;
  if (fn < 0) return;

  const { callers, callees, lines } = selection.neighbours(fn);
  const entry = (tag, value, text) => element(tag, "",
    element("span", `share ${directionOf(selection, value)}`, selection.share(value)), " ",
    nameElement("span", "name", text));
  const link = ([other, value]) => {
    const button = entry("button", value, names[other]);
    button.addEventListener("click", () => {
      onSelect(other);
      byId("merge").focus();
    });
    return button;
  };
  /* The folder goes last, where a narrow window cuts it off. */
  const line = ([place, value]) => {
    const path = texts[places.file[place]];
    const made = entry("div", value, baseName(path) + (places.line[place] ? `:${places.line[place]}` : ""));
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
  byId("details-amounts").textContent =
    `Self ${selection.amount(selection.self[fn])}, total ${selection.amount(selection.total[fn])}`;
  fill("callers", callers, link);
  fill("callees", callees, link);
  fill("lines", lines, line);
  byId("lines-section").hidden = !lines.length;
}
