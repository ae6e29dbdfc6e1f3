"""slices.py WORK SECONDS COUNT: repeats a short slice of WORK, under one profiler at a time.

The COUNT nearest ancestors are profilers. This program duplicates their perf events, to switch them
on and off. Each line that it prints is a round of CPU times in nanoseconds: two without sampling,
and then one under each profiler, the nearest first.
"""

import json
import os
import random
import re
import sys
import threading
import time
import zlib
from pathlib import Path

from perf_events import DISABLE, ENABLE, clocks_among, events_of, switch

ORDERS = [{"id": number, "customer": f"user{number}@example.org", "items": [number / 7] * 4}
          for number in range(160)]
QUESTIONS, ANSWERS = os.pipe(), os.pipe()


def ancestors(count):
    pid = "self"
    for _ in range(count):
        pid = int(re.search(r"^PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])
        yield pid


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def compute():
    text = json.dumps(ORDERS)
    json.loads(text).sort(key=lambda order: order["customer"])
    re.findall(r"(\w+)@\w+\.org", text)
    zlib.compress(text.encode(), 1)
    fibonacci(18)


def answer():
    while True:
        os.write(ANSWERS[1], os.read(QUESTIONS[0], 1))


def converse():
    """A timer that belongs to a task stops and starts at each of these waits."""
    for _ in range(60):
        os.write(QUESTIONS[1], b"?")
        os.read(ANSWERS[0], 1)


def timed(work, events):
    switch(events, ENABLE)
    start = time.process_time_ns()
    work()
    end = time.process_time_ns()
    switch(events, DISABLE)
    return end - start


def main():
    work = {"compute": compute, "converse": converse}[sys.argv[1]]
    threading.Thread(target=answer, daemon=True).start()
    cpus = os.sched_getaffinity(0)
    for allowed in *({cpu} for cpu in cpus), cpus:
        os.sched_setaffinity(0, allowed)
        work()
    turns = [[], [], *(clocks_among(events_of(pid)) for pid in ancestors(int(sys.argv[3])))]
    for events in turns:
        switch(events, DISABLE)
    while time.process_time() < float(sys.argv[2]):
        # The order is random, so that nothing periodic favours one profiler.
        order = random.sample(range(len(turns)), len(turns))
        times = {turn: timed(work, turns[turn]) for turn in order}
        print(*(times[turn] for turn in sorted(times)))


main()
