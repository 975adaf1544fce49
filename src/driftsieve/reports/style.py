"""The look that every plot shares."""

import io

from matplotlib.figure import Figure

INK, FAINT = "#23272e", "#6b7280"
PLOT_STYLE = {
    "svg.fonttype": "none",
    # A fixed salt gives fixed ids, and so the same file on every run.
    "svg.hashsalt": "driftsieve",
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": "#c9cdd3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
}


def svg_element(figure: Figure) -> str:
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]
