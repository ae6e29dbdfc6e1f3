"""A file's CFI, as `readelf --debug-dump=frames-interp` reads it."""

import re

from harness.build import output_of

ENTRY = re.compile(r"(\w+) \w+ \w+ (?:CIE .* ra=(\d+)|FDE cie=(\w+) pc=(\w+)\.\.(\w+))")


def fdes(path):
    """Yields each FDE as (start, end, return column, column names, [(address, row)])."""
    text = output_of("readelf", "--debug-dump=frames-interp,no-follow-links", path)
    cies = {}
    for block in text.split("\n\n"):
        title, *table = block.strip().splitlines() or [""]
        if not (entry := ENTRY.match(title)):
            continue
        names = tuple(table[0].split()[2:]) if table else ()
        rows = [(int(address, 16), row) for address, row in (s.split(" ", 1) for s in table[1:])]
        if entry[2]:
            cies[entry[1]] = int(entry[2]), names, rows
            continue
        return_column, initial_names, initial_rows = cies[entry[3]]
        start, end = int(entry[4], 16), int(entry[5], 16)
        if not rows:  # readelf prints no table for an FDE that adds nothing to its CIE.
            names, rows = initial_names, [(start, initial_rows[-1][1])]
        yield start, end, return_column, names, rows
