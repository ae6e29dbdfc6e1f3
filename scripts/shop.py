"""The program that `make demo` profiles. It calls from Python into C, the kernel and back."""

import os
import random
import zlib


class Order:
    def __init__(self, rng):
        self.token = os.urandom(256)
        self.items = [(rng.random() * 100, rng.randrange(1, 5)) for _ in range(4)]

    def total(self):
        amount = 0
        for price, count in self.items:
            amount += price * count * (1 - discount(count))
        return amount


def discount(count):
    return min(0.2, 0.05 * (count - 1))


def edit_distance(left, right):
    row = list(range(len(right) + 1))
    for i, a in enumerate(left):
        diagonal, row[0] = row[0], i + 1
        for j, b in enumerate(right):
            diagonal, row[j + 1] = row[j + 1], min(row[j] + 1, row[j + 1] + 1, diagonal + (a != b))
    return row[-1]


class Shop:
    def __init__(self):
        self.rng = random.Random(1)
        self.products = [f"product {self.rng.randrange(10**6)}" for _ in range(400)]
        self.orders = []

    def take_orders(self):
        self.orders = [Order(self.rng) for _ in range(2000)]

    def search(self, query):
        return min(self.products, key=lambda name: edit_distance(name, query))

    def rank(self):
        self.orders.sort(key=Order.total)

    def archive(self):
        return zlib.compress(b"".join(order.token for order in self.orders[:300]))

    def serve(self):
        self.take_orders()
        self.search("prodcut 12345")
        self.rank()
        self.archive()


shop = Shop()
for _ in range(25):
    shop.serve()
