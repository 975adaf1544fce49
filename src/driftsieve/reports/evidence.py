"""A verdict's evidence, in words for someone who has not read the manual."""

from driftsieve.monitor.events import Event
from driftsieve.reports.phrases import quoted

_SENTENCES = {
    "error_rate": "The model erred on {error_rate:.1%} of the records, usually on "
    "{usual_error_rate:.1%}.",
    "contradiction_rate": "{contradiction_rate:.1%} of the labels in question contradicted the "
    "model, usually {usual_contradiction_rate:.1%}.",
    "challenger_lead": "A model retrained on these records was {points:.1f} points {better}.",
    "rows": "It stopped by itself after {rows:,.0f} records.",
    "bad_label_share": "About {bad_label_share:.0%} of the labels were bad.",
    "strength": "Strength of the evidence: {strength:,.0f}, where chance seldom reaches 10.",
}


def evidence_of(verdict: Event) -> list[str]:
    figures = verdict.evidence
    lead = figures.get("challenger_lead", 0)
    derived = {"points": abs(100 * lead), "better": "better" if lead > 0 else "worse"}
    lines = [
        text.format(**figures, **derived) for name, text in _SENTENCES.items() if name in figures
    ]
    named = {
        "Features that moved": verdict.features,
        "Classes that the model is now wrong about": verdict.classes,
        "Suspected sources": verdict.sources,
    }
    return lines + [f"{what}: {quoted(names)}." for what, names in named.items() if names]
