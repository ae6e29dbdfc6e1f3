"""Reads a page's timeline from its pixels, and drags over it. Places are parts of its width."""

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

    def spike(self):
        """Returns the start and end of the stretch that stands out most above the usual height.

        That is the stretch with the largest sum of excess, which a few low columns do not end.
        """
        heights = self.heights()
        busy = [at for at, height in enumerate(heights) if height]
        usual = sum(heights) / (busy[-1] + 1 - busy[0])
        limit = usual + 0.25 * (max(heights) - usual)
        best, start, excess = (0, 0, 0), 0, 0
        for at, height in enumerate(heights):
            excess += height - limit
            if excess <= 0:
                start, excess = at + 1, 0
            best = max(best, (excess, start, at + 1))
        return best[1] / len(heights), best[2] / len(heights)

    def point(self, place, y=AXIS_HEIGHT + 24):
        box = self.page.run("return document.getElementById('activity').getBoundingClientRect()")
        return box["left"] + place * box["width"], box["top"] + y

    def drag(self, start, end, y=AXIS_HEIGHT + 24, **options):
        """`options` are those of Page.pointer()."""
        self.page.pointer(self.point(start, y), "down", self.point((start + end) / 2, y),
                          self.point(end, y), "up", **options)

    def select_spike(self):
        """Zooms to a narrow spike, drags just within it, and returns total_shares()."""
        start, end = self.spike()
        if end - start < 0.015:
            self.drag(max(0, start - 0.08), min(1, end + 0.08))
            self.page.find("#time-in").click()
            self.page.find("#time-clear").click()
            start, end = self.spike()
        margin = 0.15 * (end - start)
        self.drag(start + margin, end - margin)
        return total_shares(self.page)

    def fragment(self):
        return dict(parse_qsl(urlsplit(self.page.driver.current_url).fragment))

    def seconds(self, key="range"):
        """Returns the two ends of a range in the link."""
        return tuple(map(float, self.fragment()[key].split("-")))


def total_shares(page):
    """Returns each function's total percentage, from the table of a page without a base."""
    return {row[2]: float(row[1].split()[-1][:-1]) for row in page.table()}
