"""Which sources sent more than their share of the bad rows."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress

from driftsieve.monitor.blocks import Flags
from driftsieve.monitor.signals import log_likelihood_ratio

_LEAST_RATIO = 1.5
_MOST_NAMED = 20


def suspects(sources: Sequence[str], bad: Flags, proof: float) -> tuple[str, ...]:
    """The sources whose rows are bad far more often than those of the rest, worst first.

    Only the rows passed in are counted, so memory does not grow with the number of sources.
    """
    sent = Counter(sources)
    spoilt = Counter(compress(sources, bad.tolist()))
    rest_sent, rest_spoilt = sent.total(), spoilt.total()
    needed = proof + math.log(max(len(sent), 1))
    evidence = {}
    for source, count in spoilt.items():
        rate = (count + 0.5) / (sent[source] + 1)
        rest_rate = (rest_spoilt - count + 0.5) / (rest_sent - sent[source] + 1)
        if source and rate > _LEAST_RATIO * rest_rate:
            evidence[source] = log_likelihood_ratio(count, sent[source], rest_rate, rate)
    named = [source for source in evidence if evidence[source] >= needed]
    return tuple(sorted(named, key=lambda source: (-evidence[source], source))[:_MOST_NAMED])
