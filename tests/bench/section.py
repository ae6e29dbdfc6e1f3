"""The programs and the printing of tables, which the sections of the benchmark share."""

from harness.programs import MORE_PROGRAMS, PROGRAMS, reaches_root

ALL_PROGRAMS = PROGRAMS | MORE_PROGRAMS


def commands(options, folder, default):
    """Returns the command of each program that --programs names, or else of each in `default`."""
    return {name: ALL_PROGRAMS[name](folder, options.size) for name in options.programs or default}


def print_table(title, header, rows):
    """Prints a table as Markdown, to be pasted into the docs."""
    cells = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)


def whole_share(stacks):
    whole = sum(count for names, count in stacks.items() if reaches_root(names))
    return f"{whole / stacks.total():.2%}"
