"""points.py POINT...: reaches spin() in each of those ways. The point `wait` reads stdin."""

import os
import sys

from known_point import spin, warm_up


def wait():
    print("ready", flush=True)
    sys.stdin.read()


def function():
    def nested():
        spin(
            "function")

    nested()


class Outer:
    class Inner:
        def method(self):
            return [(lambda: spin("method"))() for _ in range(1)]

    def __init__(self, is_last=False):
        if is_last:
            spin("constructor")

    @property
    def attribute(self):
        spin("attribute")


def method():
    Outer.Inner().method()


def constructor():
    """From 3.13 on, a call that is hot runs __init__ below a frame that tracebacks hide."""
    for remaining in reversed(range(2000)):
        Outer(remaining == 0)


def attribute():
    return Outer().attribute


def generator():
    def inner():
        yield 1
        yield spin("generator")

    def outer():
        yield from inner()

    for _ in outer():
        pass


def thrown():
    def inner():
        try:
            yield
        except KeyError:
            yield spin("thrown")

    def outer():
        yield from inner()

    suspended = outer()
    next(suspended)
    suspended.throw(KeyError())


def coroutine():
    import asyncio

    async def items():
        await asyncio.sleep(0)
        yield spin("coroutine")

    async def inner():
        async for _ in items():
            pass

    async def outer():
        await inner()

    asyncio.run(outer())


def threads():
    """Two threads work at once, and the oldest is the last in the interpreter's list."""
    import threading

    def first():
        spin("threads")

    def second():
        spin("second_thread")

    started = [threading.Thread(target=target) for target in (first, second)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def fork():
    if not os.fork():
        spin("fork")
        os._exit(0)
    os.wait()


def sort_key():
    sorted([0], key=lambda _: spin("sort_key"))


def relay(name, point):
    import ctypes

    def called_back():
        spin(point)

    getattr(ctypes.CDLL(os.environ["RELAY"]), name)(ctypes.CFUNCTYPE(None)(called_back))


def callback():
    relay("relay_outer", "callback")


def native_thread():
    relay("relay_in_thread", "native_thread")


def handler():
    import signal

    signal.signal(signal.SIGUSR1, lambda *_: spin("handler"))
    signal.raise_signal(signal.SIGUSR1)


def traced():
    """Tracing changes the bytecode from 3.12 on, and the interpreter's loop before that."""
    sys.settrace(lambda *_: None)
    spin("traced")
    sys.settrace(None)


def run(source, file):
    exec(compile(source, file, "exec"), {"spin": spin})


def wide_names():
    """The names have characters of one, two and four bytes."""
    run("def café(): 函数()\ndef 函数(): 𠀀()\ndef 𠀀(): spin('wide_names')\ncafé()", "/é/函/🐍.py")


def long_function():
    """The line table is long, and has large steps in both directions."""
    run("x = 1\n" * 1500 + "max(" + "\n" * 700 + "0, 1, key=lambda n: n and "
        "spin('long_function') or 0)", "long.py")


def deep(depth=300):
    """Every third call goes through C."""
    if not depth:
        spin("deep")
    elif depth % 3:
        deep(depth - 1)
    else:
        list(map(deep, [depth - 1]))


if __name__ == "__main__":
    warm_up()
    for point in sys.argv[1:]:
        globals()[point]()
