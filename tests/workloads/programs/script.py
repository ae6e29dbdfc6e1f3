"""script.py SIZE: everyday Python work, for about SIZE seconds of CPU."""

import collections
import json
import random
import re
import sys
import zlib


def make_orders(rng, count):
    return [
        {"id": number, "customer": f"user{rng.randrange(500)}@example.org",
         "items": [{"price": rng.random() * 100, "count": rng.randrange(1, 5)} for _ in range(4)]}
        for number in range(count)
    ]


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def main():
    rng = random.Random(1)
    for _ in range(round(float(sys.argv[1]) * 20)):
        text = json.dumps(make_orders(rng, 2000))
        orders = json.loads(text)
        orders.sort(key=lambda order: sum(i["price"] * i["count"] for i in order["items"]))
        collections.Counter(re.findall(r"(\w+)@\w+\.org", text)).most_common(10)
        zlib.compress(text.encode(), 1)
        fibonacci(24)


main()
