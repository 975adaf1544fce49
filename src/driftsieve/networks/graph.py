"""A classifier as the steps from its input to its logits, without the tail that names a class."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftsieve.errors import InputError
from driftsieve.networks.steps import MAX_WEIGHTS, Step

_TAIL = ("softmax", "log_softmax", "class")


@dataclass(frozen=True)
class Graph:
    """The input comes first and the logits last, and each step follows its sources.

    The class is that of the largest logit. A single logit chooses class 1 when above zero.
    """

    steps: tuple[Step, ...]
    labels: tuple[str, ...] | None

    @property
    def inputs(self) -> int:
        return self.steps[0].width


def graph_of(outputs: Sequence[Step]) -> Graph:
    """The classifier whose outputs these are. All of them must tell of the same logits."""
    chooses = any(output.origin.kind == "class" for output in outputs)
    logits, *others = dict.fromkeys(_logits(output, chooses) for output in outputs)
    if others:
        raise InputError(
            f"the outputs come from both {logits.place} and {others[0].place}; "
            "keep only the one that holds the classes' scores"
        )
    steps = _in_order(logits)
    for step in steps:
        if step.kind in _TAIL:
            raise InputError(f"{step.place} is supported only at the end of the network")
    if not any(step.kind == "affine" for step in steps):
        raise InputError("the network applies no Linear layer")
    check_size(sum(step.weight.size for step in steps))
    return Graph(steps, _labels(outputs, max(2, logits.width)))


def check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(f"the network has over {MAX_WEIGHTS:,} weights, which is the limit")


def _logits(output: Step, chooses: bool) -> Step:
    step = output.origin
    if step.kind == "class":
        step = step.sources[0]
    while step.kind in ("softmax", "log_softmax"):
        step, chooses = step.sources[0], True
    if _is_both_chances(step):
        step = step.sources[1]
    if step.kind == "sigmoid":
        if step.width > 1 and not chooses:
            raise InputError(
                f"{step.place} is a sigmoid on {step.width} outputs, which may be separate yes/no "
                "answers; if the largest one is the class, leave the sigmoid out"
            )
        return step.sources[0]
    inner = step
    while inner.kind in ("scale", "affine") and inner.width == 1:
        inner = inner.sources[0]
    if inner.kind == "sigmoid" and inner.width == 1:
        raise InputError(
            f"{step.place} alters the result of {inner.place}, so the class is unclear"
        )
    return step


def _is_both_chances(step: Step) -> bool:
    """Whether this is `[1 - p, p]` for a sigmoid `p`, as scikit-learn gives for two classes."""
    if step.kind != "concat" or step.width != 2:
        return False
    other, chance = step.sources
    factor, shift = 1.0, 0.0
    while other.kind == "scale":
        factor, shift = factor * other.weight.item(), shift + factor * other.bias.item()
        other = other.sources[0]
    return chance.kind == "sigmoid" and other is chance and (factor, shift) == (-1.0, 1.0)


def _in_order(last: Step) -> tuple[Step, ...]:
    done: dict[Step, None] = {}
    waiting = [last]
    while waiting:
        missing = [source for source in waiting[-1].sources if source not in done]
        if missing:
            waiting += missing
        else:
            done[waiting.pop()] = None
    return tuple(done)


def _labels(outputs: Sequence[Step], classes: int) -> tuple[str, ...] | None:
    named = {output.labels for output in outputs if output.labels is not None}
    if not named:
        return None
    labels = named.pop()
    if named or not len(labels) == len(set(labels)) == classes:
        raise InputError(f"the class labels must name each of the {classes} classes once")
    return labels
