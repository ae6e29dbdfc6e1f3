"""damage.py DAMAGE...: works while one of its own frames is damaged in each of those ways.

It finds the fields by their values, and so needs no offsets. It mends each before it returns.
"""

import ctypes
import functools
import gc
import sys

from known_point import spin, warm_up

WORD = ctypes.sizeof(ctypes.c_void_p)
UNMAPPED = 0x10dead0000
JUNK = bytes(range(1, 256)) * 4
# These have the size of a name, and are none.
NUMBER = int.from_bytes(b"not_a_name" * 8, "little")
BYTES = b"not_a_name" * 8


def word_at(address):
    return ctypes.c_size_t.from_address(address)


def words_holding(value, start, count):
    """From 3.14 on, the lowest bit of a reference may be a tag."""
    found = [address for address in range(start, start + count * WORD, WORD)
             if word_at(address).value & ~1 == value]
    assert found
    return found


def address_of(frame):
    """From 3.11 on, a frame object points to the real frame in the word after f_back."""
    if sys.version_info < (3, 11):
        return id(frame)
    return word_at(id(frame) + object.__basicsize__ + WORD).value


def changes(damage, frame, callee):
    """Returns the addresses to overwrite in order to damage `frame`, and the value to write."""
    link = words_holding(address_of(frame.f_back), address_of(frame), 8)[:1]
    code = words_holding(id(frame.f_code), address_of(frame), 8)[:1]
    name = words_holding(id(frame.f_code.co_name), id(frame.f_code), 20)
    return {
        "own_caller": (link, address_of(frame)),
        "cycle": (link, address_of(callee)),
        "wild_link": (link, UNMAPPED),
        "junk_link": (link, id(JUNK) + 8 * WORD),
        "wild_code": (code, UNMAPPED),
        "junk_code": (code, id(JUNK)),
        "none_code": (code, id(None)),
        "wild_name": (name, UNMAPPED),
        "number_name": (name, id(NUMBER)),
        "bytes_name": (name, id(BYTES)),
    }[damage]


def inner(damage):
    addresses, value = changes(damage, sys._getframe(1), sys._getframe())
    words = list(map(word_at, addresses))
    spin(damage, [functools.partial(setattr, word, "value", value) for word in words],
         [functools.partial(setattr, word, "value", word.value) for word in words])


def victim(damage):
    inner(damage)


def outer(damage):
    victim(damage)


gc.disable()
warm_up()
for argument in sys.argv[1:]:
    outer(argument)
