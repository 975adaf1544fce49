"""Drift: the errors rose for longer than a burst can last, and retraining wins them back."""

import math
from dataclasses import replace

import numpy as np

from driftsieve.monitor.blocks import BLOCK_ROWS, Flags
from driftsieve.monitor.challenger import Contest
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.inquiry import Inquiry
from driftsieve.monitor.movement import moved_inputs
from driftsieve.monitor.runs import SEARCH_COST
from driftsieve.monitor.signals import guessing_error, log_likelihood_ratio
from driftsieve.streams.scaling import Scaler

_RECOVERED_SHARE = 0.18
_NO_LOSS = 0.04
_SLIGHT_LOSS = 0.1
_LULL_ROWS = 50
_LULL_EVIDENCE = 12.0
_TRAINING_ROWS = 200
_RISE_CREDIT = 3.0
"""The part of the proof that the rise in errors has supplied already."""


def prove_drift(inquiry: Inquiry) -> Finding | None:
    run, settings = inquiry.run, inquiry.settings
    if not _outlasts_a_burst(inquiry):
        return None
    # A slow learner's first rounds dilute its lead, so the later half is looked at as well.
    firsts = (run.start + _TRAINING_ROWS, (run.start + inquiry.now) // 2)
    contest = max(map(inquiry.challenger.contest, firsts), key=lambda contest: contest.z)
    if not recovers(inquiry, contest) and "challenger" not in settings.without:
        return None
    if inquiry.guilty_sources(run.start) or inquiry.stranger_oddness is not None:
        return None
    evidence = {
        "challenger_error_rate": contest.error_rate,
        "challenger_lead": contest.lead,
        "challenger_z": contest.z,
        "strength": max(
            max(contest.z, 0) ** 2 / 2 + _RISE_CREDIT, inquiry.rise_evidence - SEARCH_COST
        ),
    }
    finding = inquiry.verdict(Kind.DRIFT, run.start, evidence)
    is_harmless = _is_harmless(inquiry, finding, contest)
    return replace(finding, kind=Kind.MODEL_STILL_RIGHT) if is_harmless else finding


def recovers(inquiry: Inquiry, contest: Contest, part: float = 1.0) -> bool:
    """Whether the challenger has shown `part` of what proves that retraining helps."""
    rise = contest.error_rate + contest.lead - inquiry.habits.built_in.errors.rate
    proof, credit = inquiry.settings.proof, _RISE_CREDIT
    # A rare class gives few rows to win. Its drift is a sure rise that is largely won back.
    if (
        inquiry.habits.has_rare_classes
        and inquiry.rise_evidence >= proof
        and rise < 2.5 * contest.lead
    ):
        credit *= 2
    least_z = math.sqrt(2 * max(proof - credit, 0.5))
    return contest.z >= part * least_z and contest.lead >= part * _RECOVERED_SHARE * rise


def _is_harmless(inquiry: Inquiry, finding: Finding, contest: Contest) -> bool:
    """The user's model copes with the change, or the model lost hardly any of its skill."""
    rise = finding.evidence["error_rate"] - finding.evidence["usual_error_rate"]
    if inquiry.has_user_model and rise < _RECOVERED_SHARE * contest.lead:
        return True
    if inquiry.before is None:
        return False
    before, rows = inquiry.before, inquiry.held.rows(finding.onset)
    skill = guessing_error(before.labels) - finding.evidence["usual_error_rate"]
    have_moved = moved_inputs(before, inquiry.held, rows, by_class=False)
    return rise < skill * (_SLIGHT_LOSS if have_moved else _NO_LOSS)


def _outlasts_a_burst(inquiry: Inquiry) -> bool:
    """The errors are still up, and were so before the last `longest_burst` rows of the run."""
    run, longest = inquiry.run, inquiry.settings.longest_burst
    if not inquiry.errors_rose or run.is_over(inquiry.now) or run.rows < longest + BLOCK_ROWS // 2:
        return False
    usual = inquiry.habits.built_in.errors.rate
    wrong = inquiry.held.wrong[
        inquiry.held.rows(max(run.start, run.stop - longest - BLOCK_ROWS), run.stop)
    ]
    if inquiry.habits.live is None and _has_a_lull(wrong, usual, run.error_rate):
        return False
    earlier = inquiry.held.wrong[inquiry.held.rows(run.start, run.stop - longest)]
    return bool(earlier.mean() - usual >= 0.4 * (run.error_rate - usual))


def _has_a_lull(wrong: Flags, usual: float, raised: float) -> bool:
    """Bursts in quick succession have calm rows between them, and a drift has none."""
    errors = np.convolve(wrong, np.ones(_LULL_ROWS), "valid").min()
    calm = min(max(usual, 0.01), 0.98)
    return log_likelihood_ratio(errors, _LULL_ROWS, min(raised, 0.99), calm) > _LULL_EVIDENCE


def prove_out_of_range(inquiry: Inquiry, scaler: Scaler) -> Finding | None:
    """Features left their scale when the errors rose, so no challenger can read them."""
    run, usual = inquiry.run, inquiry.habits.built_in.errors.rate
    if not _outlasts_a_burst(inquiry):
        return None
    lost = scaler.lost_for(inquiry.settings.longest_burst + 1, inquiry.now - run.start + BLOCK_ROWS)
    latest = inquiry.challenger.contest(inquiry.now - 2 * BLOCK_ROWS)
    if not lost or latest.error_rate - usual < _RECOVERED_SHARE * (run.error_rate - usual):
        return None
    strength = inquiry.rise_evidence - SEARCH_COST
    if strength < inquiry.settings.proof:
        return None
    finding = inquiry.verdict(Kind.OUT_OF_RANGE, run.start, {"strength": strength})
    return replace(finding, inputs=tuple(lost))
