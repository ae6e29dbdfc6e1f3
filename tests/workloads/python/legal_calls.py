"""legal_calls.py MODE SECONDS [FIRST]: runs generated functions whose names say who may call them.

A function is named call_NUMBER_from_CALLER_at_LINE_by_MEANS_of_TAG, and starts at line
100 * NUMBER + 1. The caller of function 0 is run().

The functions are made in generations, from number FIRST on. Generations differ only in a tag, so
that they reuse each other's addresses. While one runs, the thread is named PLACE-TAG. PLACE says
where the tag is: in each `name`, in the `file`'s name, or in the `lines`, where it is the number of
blank lines after each `def`. In the other two places the tag is 0.
"""

import os
import sys
import time

FUNCTIONS = 13
CALLEES = 3
TAGS = 50
PLACES = ["name", "file", "lines"]
CALLS = {
    "call": "{}(0)",
    "c": "any(map({}, (0,)))",
    "loop": "for _ in {}(0): pass",
    "raise": "with ignoring: {}(0)",
}
ENDINGS = {"loop": "yield; yield", "raise": "raise KeyError"}


def means_of(number):
    return list(CALLS)[number % len(CALLS)]


def name_of(number, tag):
    caller, order = divmod(max(number - 1, 0), CALLEES)
    line = 100 * caller + 3 + order
    return f"call_{number}_from_{caller}_at_{line}_by_{means_of(number)}_of_{tag:02}"


def source_of(number, tags):
    """Each function has 100 lines, of which the 5 after the blank ones hold its body."""
    callees = range(CALLEES * number + 1, CALLEES * (number + 1) + 1)
    body = ["for i in range(12): n += i",
            *(CALLS[means_of(callee)].format(name_of(callee, tags["name"]))
              if callee < FUNCTIONS else "n += 1" for callee in callees),
            ENDINGS.get(means_of(number), "return")]
    lines = [f"def {name_of(number, tags['name'])}(n):", *[""] * tags["lines"],
             *(f" {line}" for line in body)]
    return "\n".join(lines + [""] * (100 - len(lines))) + "\n"


class Ignoring:
    """Swallows exceptions, and has no Python frames."""
    __enter__ = staticmethod(int)
    __exit__ = staticmethod(slice)


def run(generation, seconds):
    place, tag = PLACES[generation // TAGS % len(PLACES)], generation % TAGS
    tags = {**dict.fromkeys(PLACES, 0), place: tag}
    names = {"ignoring": Ignoring()}
    exec(compile("".join(source_of(number, tags) for number in range(FUNCTIONS)),
                 f"generated_{tags['file']:02}.py", "exec"), names)
    root = names[name_of(0, tags["name"])]
    comm = os.open("/proc/thread-self/comm", os.O_WRONLY)
    os.write(comm, f"{place}-{tag}".encode())
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20):
            root(0)
    os.write(comm, b"between")
    os.close(comm)
    names.clear()


def steady(seconds, first):
    run(first, seconds)


def churn(seconds, first):
    """Each generation is dropped after 2 ms. The step of 7 soon reaches all three places."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        run(first, 0.002)
        first += 7


def threads(seconds, first):
    import threading

    for number in range(3):
        threading.Thread(target=churn, args=(seconds / 3, first + TAGS * number)).start()


def forks(seconds, first):
    """Siblings make different code at the same addresses, and with the same co_version."""
    for number in range(int(seconds / 0.05)):
        if not os.fork():
            run(first + 23 * number, 0.05)
            os._exit(0)
        os.wait()


def brief(seconds, first):
    """Each process lives for about 50 ms of CPU time, its start included."""
    for number in range(int(seconds / 0.05)):
        os.spawnv(os.P_WAIT, sys.executable,
                  [sys.executable, "-S", __file__, "steady", "0.035", str(first + 23 * number)])


globals()[sys.argv[1]](float(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1)
