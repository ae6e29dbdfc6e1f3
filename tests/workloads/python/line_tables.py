"""line_tables.py COUNT: prints Python's own reading of the line tables of COUNT library modules.

Each line of output is JSON: a code object's first line, its table, and the line of each code unit.
"""

import dis
import json
import sys
import sysconfig
import types
import warnings
from pathlib import Path

# The steps between these lines, and the ranges on them, are too large for one entry.
EXTREMES = ("f(" + "\n" * 70000 + "a,\n" + "b + " * 400 + "c)\n"
            + "while a:\n" + "\n" * 300 + " " * 200 + "b()\n")


def lines_of(code):
    lines = [0] * (len(code.co_code) // 2)
    ranges = code.co_lines() if hasattr(code, "co_lines") else (
        (start, len(code.co_code), line) for start, line in dis.findlinestarts(code))
    for start, end, line in ranges:
        lines[start // 2:end // 2] = [line or 0] * ((end - start) // 2)
    return lines


def print_tables(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    print(json.dumps([code.co_firstlineno, table.hex(), lines_of(code)]))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            print_tables(constant)


warnings.simplefilter("ignore")
sys.setrecursionlimit(10000)
print_tables(compile(EXTREMES, "extremes", "exec"))
library = Path(sysconfig.get_path("stdlib"))
paths = sorted(library.glob("asyncio/*.py")) + sorted(library.glob("*.py"))
for path in paths[:int(sys.argv[1])]:
    print_tables(compile(path.read_bytes(), path, "exec"))
