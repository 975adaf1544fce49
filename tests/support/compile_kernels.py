"""Compiles the kernels that most tests need, which every worker would otherwise do at once."""

from driftsieve import Monitor
from support.streams import attacked, eventful, watch

if __name__ == "__main__":
    watch(Monitor(), eventful()[0])
    for family in ("sea", "tree", "rbf"):
        watch(Monitor(), attacked(family, 5000, drifts=[3500])[0])
