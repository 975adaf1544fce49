"""A campaign: labels are contradicted at a steady rate for long, and retraining does not help."""

import math
from dataclasses import replace

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Flags
from driftsieve.monitor.campaigns import Campaign, Lens
from driftsieve.monitor.drift_proof import recovers
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.inquiry import Inquiry
from driftsieve.monitor.runs import likeliest_run
from driftsieve.monitor.signals import Baseline, Cusum, guessing_error

_STEADY_ROWS = 1000
_RAMP_Z = 1.0
_CONTRADICTING_SHARE = 0.2
_LEAST_SKILL = 0.35
_HOPELESS_ROWS = 2500
_AFFORDABLE_ERRORS = 0.08
_LARGEST_CUTOFF = 0.35
_NATURAL_SHARE = 0.05
"""Where records come in order, this many labels can stop fitting for a while by themselves."""
_SMALL_SOURCES = 0.15


def prove_campaign(
    inquiry: Inquiry, lens: Lens, usual: Baseline, start: int
) -> tuple[Finding, Campaign] | None:
    """Try the evidence that `lens` has shown since `start`, where its hits were `usual` before."""
    start = max(start, inquiry.held.start)
    if proved := prove_source_campaign(inquiry, start):
        return proved
    if _could_be_drift(inquiry, lens, usual, start):
        return None
    kind = Kind.CAMPAIGN if lens.predicted is None else Kind.CLASS_CAMPAIGN
    return _describe(inquiry, kind, lens, usual, start)


def prove_source_campaign(inquiry: Inquiry, start: int) -> tuple[Finding, Campaign] | None:
    """The world does not change for a minority of sources alone, so this needs no challenger."""
    if not (guilty := inquiry.guilty_sources(start)):
        return None
    lens, held = Lens(0.0, sources=guilty), inquiry.held
    innocent = ~Lens(0.0, sources=(*guilty, *inquiry.named_sources)).members(held)
    rate = np.count_nonzero(held.nimble_doubts[innocent]) / max(innocent.sum(), 1)
    usual = Baseline(float(rate), blocks=len(held.blocks))
    return _describe(inquiry, Kind.SOURCE_CAMPAIGN, lens, usual, start)


def prove_stranger_campaign(inquiry: Inquiry) -> tuple[Finding, Campaign] | None:
    """A minority of rows with altered features. A challenger can learn them, and must not."""
    run = inquiry.run
    if run.rows < max(_STEADY_ROWS, inquiry.settings.longest_burst + 300) or run.stop < inquiry.now:
        return None
    oddness, before = inquiry.stranger_oddness, inquiry.before
    if oddness is None or before is None:
        return None
    lens = Lens(0.0, least_oddness=oddness)
    if _is_ramping(inquiry.held.oddness[inquiry.held.rows(run.start)] > oddness, dispersion=1):
        return None
    usual = Baseline(float(lens.hits(before).mean()), blocks=len(before.blocks))
    return _describe(inquiry, Kind.STRANGER_CAMPAIGN, lens, usual, run.start)


def _describe(
    inquiry: Inquiry, kind: Kind, lens: Lens, usual: Baseline, start: int
) -> tuple[Finding, Campaign] | None:
    held = inquiry.held
    members = np.flatnonzero(lens.members(held))
    if not len(members):
        return None
    run = likeliest_run(lens.hits(held)[members], 0, usual.ceiling, shortest=1)
    onset = held.start + int(members[run.start])
    if not lens.sources:
        onset = min(onset, start + BLOCK_ROWS - 1)
    hits, rows = lens.count(held, onset)
    strength = usual.excess(hits, rows) - math.log(len(held.blocks))
    if strength < inquiry.settings.proof / 2:
        return None
    share = rows / (inquiry.now - onset)
    bad_share = share * _spoilt(hits / rows, usual.rate, 1 - lens.least_doubt)
    if inquiry.habits.live and kind is Kind.CAMPAIGN and bad_share < _NATURAL_SHARE:
        return None
    evidence = {
        "usual_contradiction_rate": usual.rate,
        "contradiction_rate": hits / rows,
        "bad_label_share": bad_share,
        "challenger_lead": inquiry.challenger.contest((start + inquiry.now) // 2).lead,
        "strength": strength,
    }
    is_small_source = lens.sources and share <= _SMALL_SOURCES
    quarantine = Lens(-1.0 if is_small_source else cutoff(inquiry), lens.predicted, lens.sources)
    finding = inquiry.verdict(
        kind, onset, evidence, attack="instance", sources=lens.sources, quarantine=quarantine
    )
    if lens.predicted is not None:
        finding = replace(finding, classes=(lens.predicted,))
    calm = Cusum(since=inquiry.now)
    return finding, Campaign(
        onset,
        lens,
        usual.ceiling,
        hits / rows,
        usual.dispersion,
        calm,
        inquiry.habits.built_in.errors.rate,
    )


def cutoff(inquiry: Inquiry) -> float:
    """The doubt up to which errors stay clean: a model that errs often needs its hard rows."""
    if inquiry.before is None:
        return 0.0
    doubts = inquiry.before.nimble_doubts
    return min(float(np.quantile(doubts, 1 - _AFFORDABLE_ERRORS, method="lower")), _LARGEST_CUTOFF)


def _spoilt(rate: float, usual: float, rate_if_bad: float) -> float:
    return min((rate - usual) / max(rate_if_bad - usual, 0.05), 1.0)


def _could_be_drift(inquiry: Inquiry, lens: Lens, usual: Baseline, start: int) -> bool:
    if inquiry.now - start < _STEADY_ROWS:
        return True
    contest = inquiry.challenger.contest((start + inquiry.now) // 2)
    if inquiry.habits.live:
        if inquiry.witness_is_relearning:
            return True
    elif inquiry.errors_rose and recovers(inquiry, contest, part=0.5):
        return True
    held, rows = inquiry.held, inquiry.held.rows(start)
    members = lens.members(held)[rows]
    doubts, labels = held.nimble_doubts[rows][members], held.labels[rows][members]
    if len(doubts) < 2:
        return True
    wrong, usual_errors = doubts > 0, inquiry.habits.nimble.errors
    rise = wrong.mean() - usual_errors.rate
    if lens.predicted is None:
        # A boundary that moves spoils the rows near it. Flips spoil the far ones as well.
        contradicting = np.mean(doubts > lens.least_doubt) - usual.rate
        if contradicting < _CONTRADICTING_SHARE * rise or rise < 0.5 * contradicting:
            return True
        guessing = guessing_error(labels)
    else:
        guessing = 0.75
    # An attacker has a minority of the rows. A model with no skill left faces a hard new concept.
    has_no_skill = rise + 2 * wrong.std() / math.sqrt(len(wrong)) > (1 - _LEAST_SKILL) * (
        guessing - usual_errors.rate
    )
    if has_no_skill and inquiry.now - start < _HOPELESS_ROWS:
        return True
    return _is_ramping(wrong, usual_errors.dispersion)


def _is_ramping(hits: Flags, dispersion: float) -> bool:
    """A gradual drift looks like an attack, but on ever more rows, until it has the majority."""
    hits = hits[len(hits) // 10 :]
    time = np.arange(len(hits)) - (len(hits) - 1) / 2
    variance = dispersion * hits.var() * np.square(time).sum()
    # A real ramp gets ever plainer. A chance slope does not, and must not stall a verdict for good.
    least_z = max(len(hits) / _STEADY_ROWS, 1) * _RAMP_Z
    return bool(time[hits].sum() > least_z * math.sqrt(variance))
