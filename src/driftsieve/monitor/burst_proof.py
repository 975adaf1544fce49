"""A finished attack: a run far beyond the stream's habits, which ended by itself."""

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS
from driftsieve.monitor.campaign_proof import cutoff
from driftsieve.monitor.campaigns import Lens
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.inquiry import Inquiry
from driftsieve.monitor.novelty import Streak, is_natural_visit, is_one_class
from driftsieve.monitor.runs import OVER_EVIDENCE, SEARCH_COST, Run, likeliest_run
from driftsieve.monitor.signals import log_likelihood_ratio, rise_evidence
from driftsieve.monitor.sources import suspects

_HEAVY_TAILS = 1.2
_ONE_SIDED_TAILS = 4.0
"""Natural runs are wilder than their dispersion says, so evidence is divided by these."""
_ONE_SIDED_DOUBT = 0.42
_SUDDEN = 2.0
_USUAL_STREAK = 100
_RECORD_RATIO = 1.8
_STREAK_EVIDENCE = 10.0
_DENSE_SHARE = 0.2


def standing_out(inquiry: Inquiry) -> tuple[Run, float] | None:
    """The run that is beyond the stream's habits, with the strength of that evidence."""
    held, habits = inquiry.held, inquiry.habits
    run = inquiry.run
    if habits.lagging or held.blocks[-1].testimony:
        run = likeliest_run(held.steady_doubts > 0, held.start, habits.steady.errors.ceiling)
    # Only a witness's opinion of a run is of use before the run is over.
    if not run.rows or not (held.blocks[-1].testimony or run.is_over(inquiry.now)):
        return None
    strength = _evidence_for(inquiry, run) - SEARCH_COST
    return (run, strength) if strength >= inquiry.settings.proof else None


def could_be_a_burst(inquiry: Inquiry, run: Run) -> bool:
    # The edges of a run are estimates, so the limit has some slack.
    return run.rows <= inquiry.settings.longest_burst + 2 * BLOCK_ROWS


def prove_finished_attack(inquiry: Inquiry, run: Run, strength: float) -> Finding | None:
    if not run.is_over(inquiry.now) or not _is_calm_after(inquiry, run):
        return None
    held, rows = inquiry.held, inquiry.held.rows(run.start, run.stop)
    inside = np.zeros(held.stop - held.start, np.bool_)
    inside[rows] = True
    spoilt = inside & (held.steady_doubts > 0)
    is_streak = bool(_streak_evidence(inquiry, run))
    if not is_streak and is_natural_visit(held, inside, spoilt):
        return None
    usual = inquiry.habits.steady.errors.rate
    share = max(run.error_rate - usual, 0) / max(1 - usual, 0.01)
    is_dense = share >= _DENSE_SHARE or is_streak
    is_burst = is_dense and could_be_a_burst(inquiry, run)
    return inquiry.verdict(
        Kind.BURST if is_burst else Kind.SHORT_CAMPAIGN,
        run.start,
        {"rows": run.rows, "bad_label_share": share, "strength": strength},
        stop=run.stop,
        attack="concept" if is_burst else "instance",
        sources=suspects(held.sources, spoilt, inquiry.settings.proof),
        quarantine=Lens(cutoff(inquiry)),
    )


def _evidence_for(inquiry: Inquiry, run: Run) -> float:
    held, habits, rows = inquiry.held, inquiry.habits, inquiry.held.rows(run.start, run.stop)
    steady = held.steady_doubts[rows]
    errors = habits.steady.errors.excess(int(np.count_nonzero(steady)), run.rows)
    contradictions = habits.steady.contradictions.excess(
        int(np.count_nonzero(steady > 0.5)), run.rows
    )
    if not habits.live:
        return max(errors, contradictions)
    nimble = held.nimble_doubts[rows]
    surprise = habits.nimble.contradictions.excess(int(np.count_nonzero(nimble > 0.5)), run.rows)
    # A natural regime eases the boundary one way, for one class, and the live witness follows.
    if is_one_class(held.labels[rows][steady > 0]):
        is_deep = steady[steady > 0].mean() >= _ONE_SIDED_DOUBT
        evidence = contradictions / _ONE_SIDED_TAILS if is_deep and surprise >= _SUDDEN else 0.0
        return max(evidence, _streak_evidence(inquiry, run))
    # A long regime defeats the lagging witness as well, so there only the live one counts.
    evidence = max(errors, contradictions, surprise) if could_be_a_burst(inquiry, run) else surprise
    return evidence / _HEAVY_TAILS


def _streak_evidence(inquiry: Inquiry, run: Run) -> float:
    """For one label that was repeated through the run, far longer than any label ever was."""
    streak = Streak()
    streak.learn(
        inquiry.held.labels[inquiry.held.rows(run.start - BLOCK_ROWS, run.stop + BLOCK_ROWS)]
    )
    ratio = streak.longest / max(inquiry.habits.streak.longest, _USUAL_STREAK)
    is_record = ratio >= _RECORD_RATIO and could_be_a_burst(inquiry, run)
    return _STREAK_EVIDENCE * ratio if is_record else 0.0


def _is_calm_after(inquiry: Inquiry, run: Run) -> bool:
    """The run is not merely the start of a drift, or the worst stretch of a campaign."""
    usual = inquiry.habits.steady.errors.ceiling
    tail = inquiry.held.steady_doubts[inquiry.held.rows(run.stop)]
    # A run is picked for being bad, so what goes on after it would be milder.
    milder = usual + 0.4 * (run.error_rate - usual)
    calm = log_likelihood_ratio(int(np.count_nonzero(tail)), len(tail), milder, usual)
    latest = inquiry.held.blocks[-2:]
    counts = sum(b.nimble.contradictions for b in latest), sum(len(b.labels) for b in latest)
    flips = rise_evidence(inquiry.habits.nimble.contradictions, *counts, spoilt=0.05)
    return calm >= OVER_EVIDENCE and flips < 0
