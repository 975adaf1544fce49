"""Puts findings into events, each with one sentence for the person on call."""

from typing import NamedTuple

from driftsieve.monitor.events import Event, EventType, Origin
from driftsieve.monitor.findings import Finding, Kind
from driftsieve.monitor.intake import Intake

_DIGITS = 4
_RISE = "from {usual_error_rate:.1%} to {error_rate:.1%}"
_WAIT = "hold off retraining until the verdict."


class _Wording(NamedTuple):
    type: EventType
    summary: str


_WORDINGS = {
    Kind.ERRORS_ROSE: _Wording("warning", f"Errors went {_RISE} near record {{onset:,}}; {_WAIT}"),
    Kind.LABELS_CONTRADICT: _Wording(
        "warning",
        f"Labels have contradicted confident predictions since record {{onset:,}}; {_WAIT}",
    ),
    Kind.DATA_MOVED: _Wording(
        "warning", f"The records have looked different since about record {{onset:,}}; {_WAIT}"
    ),
    Kind.DRIFT: _Wording(
        "drift",
        f"The world changed near record {{onset:,}}: errors went {_RISE}, and a retrained model "
        "errs on {challenger_error_rate:.1%}, so retrain on the clean records from there on.",
    ),
    Kind.OUT_OF_RANGE: _Wording(
        "drift",
        f"Features left their usual range near record {{onset:,}} and errors went {_RISE}, so "
        "check their units upstream and, if the change is meant, retrain.",
    ),
    Kind.CAMPAIGN: _Wording(
        "poisoning",
        "Since record {onset:,}, about {bad_label_share:.0%} of labels are wrong in a way that "
        "retraining cannot learn, so do not retrain on them and find out who labels them.",
    ),
    Kind.CLASS_CAMPAIGN: _Wording(
        "poisoning",
        "Since record {onset:,}, {contradiction_rate:.0%} of the clear cases of one class carry "
        "another label (usually {usual_contradiction_rate:.0%}) and retraining does not help, so "
        "do not retrain on them and find out who labels them.",
    ),
    Kind.SOURCE_CAMPAIGN: _Wording(
        "poisoning",
        "Since record {onset:,}, {contradiction_rate:.0%} of the labels from the suspected sources "
        "are wrong (usually {usual_contradiction_rate:.0%}) while the others' are not, so do not "
        "retrain on them and cut those sources off.",
    ),
    Kind.STRANGER_CAMPAIGN: _Wording(
        "poisoning",
        "Since record {onset:,}, a minority of records with outlying features has spoilt about "
        "{bad_label_share:.0%} of the data while the rest is as before, so do not retrain on them "
        "and find out where they come from.",
    ),
    Kind.SHORT_CAMPAIGN: _Wording(
        "poisoning",
        f"Wrong labels were scattered over {{rows:,}} records from record {{onset:,}} (errors went "
        f"{_RISE}) and then stopped, so do not retrain on them and find out who labelled them.",
    ),
    Kind.BURST: _Wording(
        "poisoning",
        f"A run of {{rows:,}} records from record {{onset:,}} followed a false concept (errors "
        f"went {_RISE}) and then stopped, so do not retrain on it and find out who sent it.",
    ),
    Kind.PASSED: _Wording(
        "undecided", "The wobble near record {onset:,} passed with no proof of malice; do nothing."
    ),
    Kind.UNEXPLAINED: _Wording(
        "undecided",
        f"Errors went {_RISE} near record {{onset:,}} with no proof of either drift or poisoning; "
        "check the model and its inputs before retraining.",
    ),
    Kind.MODEL_STILL_RIGHT: _Wording(
        "undecided",
        "The records changed near record {onset:,} but the model is hardly worse; do nothing.",
    ),
    Kind.CUT_SHORT: _Wording(
        "undecided",
        "The data ended before the change near record {onset:,} could be judged; scan again with "
        "more records before retraining.",
    ),
    Kind.ATTACK_ENDED: _Wording(
        "ended",
        "The attack that began near record {onset:,} stopped near record {last_position:,}; "
        "later records can be trained on again.",
    ),
}


def event_for(finding: Finding, origin: Origin, position: int, intake: Intake) -> Event:
    wording = _WORDINGS[finding.kind]
    evidence = dict(finding.evidence)
    if finding.stop is not None:
        evidence["last_position"] = finding.stop - 1
    return origin.event(
        wording.type,
        position,
        onset=finding.onset,
        attack=finding.attack,
        sources=finding.sources,
        features=tuple(dict.fromkeys(map(intake.features.field_of, finding.inputs))),
        classes=tuple(list(intake.classes.numbers)[number] for number in finding.classes),
        evidence={name: round(float(value), _DIGITS) for name, value in evidence.items()},
        summary=wording.summary.format(onset=finding.onset, **evidence),
    )
