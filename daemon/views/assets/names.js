/*
 * Shortens names that do not fit, and keeps what tells them apart.
 *
 * A name's outline is the name without its template arguments and parameters. Its short forms are
 * ever shorter ends of the outline, such as `llvm::Map::find`, `Map::find` and `find`. If several
 * functions have the same short form, each also shows its marks: the words at which its full name
 * departs from the others'.
 */
/* global element */
/* exported NameShortener */
"use strict";

/* This stands for a character that the outline omits. visible() has escaped it in every name. */
const OMITTED = "\0";
/* This many characters remain of a long form when its middle is cut out. */
const HEAD_LENGTH = 4;
const TAIL_LENGTH = 8;

const omit = (text) => OMITTED.repeat(text.length);

/* Returns a string as long as @name, so that an offset means the same in both. */
function outlineOf(name) {
  const TOKENS = /operator(?:\(\)|<=>|<<?=?|>>?=?|->) ?|\(anonymous namespace\)::|->|[<>()]/g;
  let outline = "";
  let depth = 0;
  let operatorEnd = -1;
  for (const { 0: token, index } of name.matchAll(TOKENS)) {
    if (token.startsWith("operator")) {
      operatorEnd = index + token.length;
    } else if (token === "<" || token === "(") {
      /*
       * These brackets hold no arguments: Go's pkg.(*T).method, Java's T.<init>, Python's py::<module> and Rust's <T as
       * Trait>.
       */
      const isRustArguments = name.startsWith("::<", index - 2) && !name.startsWith("py::");
      if (!depth && index !== operatorEnd && !isRustArguments && (!index || /[ .:]/.test(name[index - 1]))) continue;
      if (!depth++) outline += name.slice(outline.length, index);
    } else if ((token === ">" || token === ")") && depth && !--depth) {
      outline = outline.padEnd(index + 1, OMITTED);
    }
  }
  if (depth) return name;
  return (outline + name.slice(outline.length))
    .replace(/::(?=\0)|\(anonymous namespace\)::/g, omit)
    .replace(/ (?:\[[^[\]]*\]|\([^()]*\))$/, omit)
    .replace(/ const(?=$|\0|::)/g, omit)
    .replace(/^<([^ ]+)( as [^>]+>)/, (all, type, trait) => OMITTED + type + omit(trait));
}

/* Returns the offsets in @outline at which its short forms start, the longest form first. */
function formStarts(outline) {
  const after = (separator, end) => {
    const at = end < 0 ? -1 : outline.lastIndexOf(separator, end);
    return at < 0 ? 0 : at + separator.length;
  };
  if (outline.startsWith("[")) return [0];
  if (outline.includes("::")) {
    const last = after("::", Infinity);
    /* A short method name, such as "run" or "get", says too little without its class. */
    return [0, after("::", last - 4), ...(formAt(outline, last).length > 6 ? [last] : [])];
  }
  if (/\+0x\w+\0*$/.test(outline)) return [0, outline.lastIndexOf("+")];
  if (/[ +]/.test(outline)) return [0];
  /* The package of a Go or Java name can be dropped, but the dots in GCC's name.part.0 mark no package. */
  if (!/\.(?:[A-Z]\w+|\w{5,})\0*$/.test(outline)) return [0, after("/", Infinity)];
  const last = after(".", Infinity);
  return [0, Math.max(after("/", last), after(".", last - 2)), last];
}

const formAt = (outline, start) => outline.slice(start).replace(/\0+/g, "");

/* Moves an offset out of the middle of a surrogate pair. */
const characterStart = (text, at) => (/[\udc00-\udfff]/.test(text.charAt(at)) ? at - 1 : at);

function withoutMiddle(text, length, tailLength = Math.floor(length / 2)) {
  if (text.length <= length) return text;
  const head = text.slice(0, characterStart(text, length - tailLength - 1));
  return `${head}\u2026${text.slice(characterStart(text, text.length - tailLength))}`;
}

/* Cuts @form to @length characters. The class is cut before the method, and with little room only the start is kept. */
function cutForm(form, length) {
  const method = form.split("::").pop();
  if (method === form || form.length <= length) return withoutMiddle(form, length, length < 10 ? 0 : undefined);
  return length > method.length + 4 ? withoutMiddle(form, length, method.length + 2) : cutForm(method, length);
}

const shortestCut = (form) => withoutMiddle(form, HEAD_LENGTH + 1 + TAIL_LENGTH, TAIL_LENGTH);

/* Returns the first index in [low, high) at which @isPast holds. It must hold for all later indexes too. */
function bisect(low, high, isPast) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/*
 * Returns the offsets at which @name differs from the other names in @sorted. The last offset tells it from the most
 * similar name.
 */
function differingOffsets(name, sorted) {
  const offsets = [];
  for (let low = 0, high = sorted.length, at = 0; sorted[low] !== sorted[high - 1];) {
    while (sorted[low][at] === sorted[high - 1][at]) at++;
    offsets.push(at);
    low = bisect(low, high, (i) => sorted[i].charAt(at) >= name.charAt(at));
    high = bisect(low, high, (i) => sorted[i].charAt(at) > name.charAt(at));
  }
  return offsets;
}

/* Returns the word of @name around the offset @at, as {from, at, to}. A capital or "_" also starts a word. */
function wordAround(name, at) {
  if (at > 0 && name.startsWith("()", at - 1)) return { from: at - 1, at, to: at + 1 };
  const continues = !/[A-Z]/.test(name.charAt(at)) || /[A-Z]/.test(name.charAt(at - 1));
  const before = continues ? /[A-Z]*[a-z\d]*$/.exec(name.slice(Math.max(0, at - 12), at))[0] : "";
  const after = /^(?:, |::|[^A-Za-z\d])?[A-Za-z\d]{0,20}/u.exec(name.slice(at, at + 24))[0];
  return { from: characterStart(name, at - before.length), at, to: at + after.length };
}

/* Appends marks to @text, without the punctuation around each, unless a mark is only punctuation. */
function withMarks(text, words) {
  const bare = words.map((word) => word.replace(/^[ ,<([]+|[ >)\]]+$/g, "") || word);
  return words.length ? `${text} \u2039${bare.join(" \u2026 ")}\u203a` : text;
}

/* Returns the distinct short forms of @name, the longest first. */
function shortForms(name) {
  const outline = outlineOf(name);
  const forms = [...new Set(formStarts(outline))].map((start) => formAt(outline, start)).filter(Boolean);
  return forms.length ? forms : [name];
}

/* Returns a label of at most @length characters, for when even the shortest form does not fit with its marks. */
function cutLabel({ name, form, mark: formMark, middleMark }, length) {
  const QUOTES_LENGTH = 3;
  if (length < 4) return "";
  const plain = cutForm(form, length);
  const mark = formMark || (middleMark && !plain.includes(name.slice(middleMark.from, middleMark.to)) && middleMark);
  if (!mark) return plain;
  /* The form gets at least about half of the label, and the mark gets the rest. */
  const room = length - cutForm(form, Math.max(4, Math.floor(length / 2) - 1)).length - QUOTES_LENGTH;
  if (room < Math.min(mark.to - mark.from, 3)) {
    /* The ellipsis shows that the label does not tell which function this is. */
    return plain === form ? `${form.slice(0, characterStart(form, length - 1))}\u2026` : plain;
  }
  const from = Math.max(mark.from, Math.min(mark.at + 3, mark.to) - room);
  const word = name.slice(characterStart(name, from), characterStart(name, Math.min(mark.to, from + room)));
  return withMarks(cutForm(form, length - word.length - QUOTES_LENGTH), [word]);
}

class NameShortener {
  constructor(names) {
    this.names = names;
    this.namesOfForm = null;
    this.sortedForms = new Set();
    this.parts = new Map();
    this.measurer = element("canvas").getContext("2d");
    const { fontSize, fontFamily } = getComputedStyle(document.body);
    this.measurer.font = `${fontSize} ${fontFamily}`;
    this.resizes = new ResizeObserver((entries) => entries.forEach((entry) => this.fitElement(entry)));
    this.functionOfElement = new WeakMap();
  }

  /* Returns the sorted names that can be shortened to @text. The first call takes a pass over all names. */
  namesLike(text) {
    if (!this.namesOfForm) {
      this.namesOfForm = new Map();
      for (const name of this.names) {
        const forms = shortForms(name);
        for (const form of new Set([...forms, shortestCut(forms[forms.length - 1])])) {
          if (this.namesOfForm.has(form)) this.namesOfForm.get(form).push(name);
          else this.namesOfForm.set(form, [name]);
        }
      }
    }
    if (!this.sortedForms.has(text)) this.namesOfForm.get(text).sort();
    this.sortedForms.add(text);
    return this.namesOfForm.get(text);
  }

  /* Returns the last few words that tell @name from the other names that can be shortened to @text. */
  marksOf(name, text) {
    const MOST_MARKS = 3;
    const words = differingOffsets(name, this.namesLike(text)).map((at) => wordAround(name, at));
    return words.filter((word, i) => word.to > word.from && !(words[i + 1] && words[i + 1].from < word.to))
      .slice(-MOST_MARKS);
  }

  /*
   * Returns the parts of the labels of @fn. `labels` are its short forms with their marks, and `form` is the shortest
   * form. `mark` tells that form from other functions, and `middleMark` tells it from those whose form differs only in
   * its middle.
   */
  partsOf(fn) {
    if (this.parts.has(fn)) return this.parts.get(fn);
    const name = this.names[fn];
    const forms = shortForms(name);
    const form = forms[forms.length - 1];
    const marks = forms.map((text) => (text === name ? [] : this.marksOf(name, text)));
    const labels = forms.map((text, i) => withMarks(text, marks[i].map(({ from, to }) => name.slice(from, to))));
    const middleMark = this.marksOf(name, shortestCut(form)).pop();
    /* One word of a name in camel case is enough. */
    if (middleMark) middleMark.to -= /^.?[A-Z]*[^A-Z]*(.*)/u.exec(name.slice(middleMark.at, middleMark.to))[1].length;
    this.parts.set(fn, { name, labels, form, mark: marks.pop().pop(), middleMark });
    return this.parts.get(fn);
  }

  /* Returns the longest label of @fn that takes at most @room pixels in the font of the canvas @context. */
  fit(context, fn, room) {
    /* Measuring is slow, and no font that the page uses averages under three pixels a character. */
    const longest = Math.floor(room / 3);
    const fits = (text) => text.length <= longest && context.measureText(text).width <= room;
    if (fits(this.names[fn])) return this.names[fn];
    const parts = this.partsOf(fn);
    const label = parts.labels.find(fits);
    if (label) return label;
    let length = Math.floor(room / 6.5);
    while (length > 0 && !fits(cutLabel(parts, length))) length--;
    return cutLabel(parts, length);
  }

  /* Returns the name, cut to at most a few lines. */
  brief(fn) {
    const name = this.names[fn];
    return name.length <= 600 ? name : `${withoutMiddle(name, 500)}\n${withoutMiddle(this.partsOf(fn).labels[0], 300)}`;
  }

  /* Makes an element that holds the whole name for screen readers, and shows as much as its width allows. */
  element(fn) {
    const made = element("span", "function", element("span", "", withoutMiddle(this.names[fn], 4000)));
    made.title = this.brief(fn);
    this.functionOfElement.set(made, fn);
    this.resizes.observe(made);
    return made;
  }

  fitElement({ target, contentRect }) {
    const fn = this.functionOfElement.get(target);
    if (!target.isConnected) this.resizes.unobserve(target);
    if (!contentRect.width) return;
    const label = this.fit(this.measurer, fn, contentRect.width);
    if (label === this.names[fn]) delete target.dataset.label;
    else target.dataset.label = label;
  }
}
