"""One thread waits for ever, and another until a line comes on stdin."""

import sys
import threading
import time


def forever(lock):
    lock.acquire()


def briefly(lock):
    lock.acquire()


def release(lock):
    lock.release()


def start(function):
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=function, args=[lock], daemon=True)
    thread.start()
    while sys._current_frames()[thread.ident].f_code is not function.__code__:
        time.sleep(0.01)
    return thread, lock


start(forever)
waiter, held = start(briefly)
print("ready", flush=True)
input()
time.sleep(0.05)
release(held)
waiter.join()
print("done", flush=True)
input()
