"""A small analysis in numpy. For each line of stdin, it does that many rounds and prints a line."""

import sys

import numpy as np

generator = np.random.default_rng(1)


def measure():
    return generator.normal(size=(400, 200))


def standardise(table):
    return (table - table.mean(axis=0)) / table.std(axis=0)


def components(table):
    return np.linalg.eigh(np.cov(table.T)[:100, :100])[1]


def project(table, axes):
    return table[:, :100] @ axes @ table[:100] @ table.T


def spectrum(table):
    return np.abs(np.fft.rfft(table, axis=1))


def spans(table):
    return np.apply_along_axis(lambda row: row.max() - row.min(), 1, table)


def score(table):
    return sum(value * value for value in table[:60].ravel().tolist())


def analyse():
    table = standardise(measure())
    return (project(table, components(table)), np.argsort(table, axis=0), spectrum(table),
            np.percentile(table, [5, 50, 95], axis=0), spans(table), score(table))


print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line)):
        analyse()
    print("done", flush=True)
