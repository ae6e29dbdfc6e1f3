"""A web application in Flask, with a database, a template and JSON."""

import sqlite3

from flask import Flask, jsonify, request

app = Flask("shop")
# Threads may share a connection, but not its prepared statements.
database = sqlite3.connect(":memory:", check_same_thread=False, cached_statements=0)
database.execute("create table orders(id, name, price)")
database.executemany("insert into orders values(?, ?, ?)",
                     [(number, f"item <{number}>", number * 1.5) for number in range(600)])
template = app.jinja_env.from_string(
    "<ul>{% for order in orders %}"
    "<li>{{ order.name | title }} {{ '%.2f' | format(order.price) }}</li>"
    "{% endfor %}</ul>")


def dearest_orders():
    rows = database.execute("select * from orders order by price desc limit ?",
                            [int(request.args["count"])])
    return [{"id": number, "name": name, "price": price} for number, name, price in rows]


@app.route("/page")
def page():
    return template.render(orders=dearest_orders())


@app.route("/orders")
def orders():
    return jsonify(dearest_orders())
