/*
 * Writes and reads the times of the timeline: on its axis, in text and in the URL's fragment.
 *
 * A file's page counts seconds from the start of its profile, as `report --since +1.5s` does. The daemon's page shows the
 * time of day, and its fragment counts seconds since 1970, so that a range survives the loading of another page.
 */
/* global formatValue, localTime */
/* exported AXIS_HEIGHT, Clock, formatLength */
"use strict";

const AXIS_HEIGHT = 20;
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500,
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12, 24].map((count) => count * HOUR)];

const formatLength = (milliseconds) => formatValue(milliseconds, "milliseconds");

class Clock {
  constructor({ origin, duration }, isServed) {
    this.origin = origin;
    this.duration = duration;
    this.whole = { since: 0, until: duration };
    this.fragmentOrigin = isServed ? origin : 0;
    this.showsTimeOfDay = origin > 0 && (isServed || duration > 10 * MINUTE);
  }

  /* Returns the part of the range @text that lies in the profile, which may be empty, or null if @text is no range. */
  parse(text) {
    const parts = /^(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)$/.exec(text);
    if (!parts) return null;
    const [since, until] = parts.slice(1).map((seconds) => Math.round(seconds * SECOND) - this.fragmentOrigin);
    const inside = (time) => Math.min(Math.max(time, 0), this.duration);
    return since < until ? { since: inside(since), until: inside(until) } : null;
  }

  encode(range) {
    return range ? [range.since, range.until].map((time) => (time + this.fragmentOrigin) / SECOND).join("-") : "";
  }

  /* Returns the local date and time, as in 2026-03-14 12:00:01.500. */
  dateAndTime(time) {
    const absolute = this.origin + Math.floor(time);
    return `${localTime(absolute).replace("T", " ")}.${String(absolute % SECOND).padStart(3, "0")}`;
  }

  offset(time) {
    return `+${(Math.floor(time) / SECOND).toFixed(3)} s`;
  }

  format(time) {
    return this.showsTimeOfDay ? this.dateAndTime(time).slice(this.duration > DAY ? 5 : 11) : this.offset(time);
  }

  describe({ since, until }) {
    return `${this.format(since)} to ${this.format(until)} (${formatLength(until - since)})`;
  }

  /* Returns a tooltip's facts about the moment @time. */
  facts(time) {
    return [...(this.origin ? [["Clock", this.dateAndTime(time)]] : []), ["From the start", this.offset(time)]];
  }

  tickLabel(time, step) {
    const decimals = Math.max(0, 3 - Math.floor(Math.log10(step) + 1e-9));
    if (!this.showsTimeOfDay) return `${(time / SECOND).toFixed(decimals)} s`;
    const text = this.dateAndTime(time);
    if (step >= DAY || (step >= MINUTE && text.includes(" 00:00"))) return text.slice(5, 10);
    return text.slice(11, step >= MINUTE ? 16 : decimals ? 20 + decimals : 19);
  }

  /* Returns the ticks of an axis that shows @range in @width pixels, as {x, label}. */
  ticks({ since, until }, width) {
    const least = (until - since) * (this.showsTimeOfDay ? 100 : 70) / Math.max(width, 1);
    const step = TICK_STEPS.find((length) => length >= least) || Math.ceil(least / DAY) * DAY;
    /* Ticks fall on round times of the reader's zone. */
    const shift = this.showsTimeOfDay ? this.origin - new Date(this.origin + since).getTimezoneOffset() * MINUTE : 0;
    const ticks = [];
    for (let time = Math.ceil((since + shift) / step) * step - shift; time < until; time += step) {
      ticks.push({ x: Math.round((time - since) * width / (until - since)), label: this.tickLabel(time, step) });
    }
    return ticks;
  }

  drawAxis(context, painter, range, width) {
    context.font = painter.font;
    for (const { x, label } of this.ticks(range, width)) {
      context.fillStyle = painter.theme.hatch;
      context.fillRect(x, 4, 1, AXIS_HEIGHT - 4);
      context.fillStyle = painter.theme.faint;
      if (x + 4 + context.measureText(label).width <= width) context.fillText(label, x + 4, 14);
    }
  }
}
