"""Reads a page's timeline from its pixels, and drags over it. Places are parts of its width."""

import itertools
from urllib.parse import parse_qsl, urlsplit

AXIS_HEIGHT = 20
TRACK_HEIGHT = 21

# Returns the painted pixels of each column of a band of a canvas, as [red, green, blue, alpha].
READ_COLUMNS = """
const [id, top, height] = arguments, canvas = document.getElementById(id);
const {data, width} = canvas.getContext("2d").getImageData(0, top, canvas.width, height);
return Array.from({length: width}, (_, x) => {
  const alphas = Array.from({length: height}, (_, y) => data[4 * (y * width + x) + 3]);
  const lowest = 4 * ((height - 1) * width + x);
  return [alphas.filter(Boolean).length / height, [...data.slice(lowest, lowest + 4)]];
});
"""


class Timeline:
    def __init__(self, page):
        self.page = page

    def columns(self, track=None):
        """Returns the height, from 0 to 1, and the lowest pixel of each column of pixels.

        They are those of all activity, or else of the track with that index among those in sight.
        """
        self.page.wait_for_redraw()
        band = ("activity", AXIS_HEIGHT + 2, 46) if track is None else (
            "tracks-canvas", track * TRACK_HEIGHT + 3, TRACK_HEIGHT - 4)
        return self.page.run(READ_COLUMNS, *band)

    def heights(self, track=None):
        return [height for height, _ in self.columns(track)]

    def colour(self, place, track=None):
        columns = self.columns(track)
        return tuple(columns[int(place * len(columns))][1])

    def spikes(self):
        """Returns (start, end) of each stretch that is well above the usual, the widest first."""
        heights = self.heights()
        busy = sorted(filter(None, heights))
        usual, peak = busy[len(busy) // 2], busy[-1]
        limit, runs, at = usual + 0.4 * (peak - usual), [], 0
        for is_high, run in itertools.groupby(heights, lambda height: height > limit):
            width = len(list(run))
            if is_high:
                runs.append((at / len(heights), (at + width) / len(heights)))
            at += width
        return sorted(runs, key=lambda run: run[0] - run[1])

    def point(self, place, y=AXIS_HEIGHT + 24):
        box = self.page.run("return document.getElementById('activity').getBoundingClientRect()")
        return box["left"] + place * box["width"], box["top"] + y

    def drag(self, start, end, y=AXIS_HEIGHT + 24, **options):
        """`options` are those of Page.pointer()."""
        self.page.pointer(self.point(start, y), "down", self.point((start + end) / 2, y),
                          self.point(end, y), "up", **options)

    def select_spike(self):
        """Drags over the widest spike, and returns each function's total share in the table."""
        self.drag(*self.spikes()[0])
        return total_shares(self.page)

    def fragment(self):
        return dict(parse_qsl(urlsplit(self.page.driver.current_url).fragment))

    def seconds(self, key="range"):
        """Returns the two ends of a range in the link."""
        return tuple(map(float, self.fragment()[key].split("-")))


def total_shares(page):
    return {row[2]: float(row[1].split()[-1][:-1].replace("\u2212", "-")) for row in page.table()}
