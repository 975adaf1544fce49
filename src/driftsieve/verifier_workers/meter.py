"""A worker and the detectors on epsilon* in one object, for a monitor in the same process."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftsieve.errors import InputError
from driftsieve.monitor.core import Monitor
from driftsieve.monitor.epsilon_watch import EpsilonWatch
from driftsieve.monitor.events import Event
from driftsieve.monitor.output import Output
from driftsieve.monitor.settings import STREAM_BUDGET
from driftsieve.monitor.snapshots import decode_snapshot, encode_snapshot
from driftsieve.monitor.user_network import CAUSES, Outcome, UserNetwork, version_name
from driftsieve.verifier_workers.measuring import Measurer, Question

_SHOWN_VERSIONS = 5


@dataclass
class Measured:
    """The epsilon* of one output's sampled errors, in order. NaN where a row got no value."""

    positions: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    restarts: list[int] = field(default_factory=list)
    """The positions at which another of the user's networks restarted the detectors."""


class EpsilonMeter:
    """Gives the errors in a monitor's outputs their epsilon*, and watches the values.

    `snapshot` is what the method of that name returned, beside the monitor's own.
    """

    def __init__(
        self,
        monitor: Monitor,
        networks: UserNetwork | Mapping[Any, UserNetwork] | None = None,
        *,
        device: str | None = None,
        budget: int = STREAM_BUDGET,
        snapshot: bytes | None = None,
    ) -> None:
        self._settings, self._measurer = monitor.settings, Measurer(device, budget=budget)
        watch = (
            decode_snapshot(snapshot, EpsilonWatch) if snapshot else EpsilonWatch(monitor.origin)
        )
        self._watch = watch.using(monitor.settings.epsilon_detectors)
        self._networks: dict[str, UserNetwork] = {}
        self._unknown_versions: dict[str, None] = {}
        self.outcomes: Counter[Outcome] = Counter()
        """What became of the sampled rows so far."""
        named = {None: networks} if isinstance(networks, UserNetwork) else networks or {}
        for version, network in named.items():
            self.add_network(network, version)

    def add_network(self, network: UserNetwork, version: object = None) -> None:
        """Use `network` for later outputs' rows of this version."""
        settings = self._settings
        if settings.epsilon_of != "user":
            raise InputError('your network needs a monitor with epsilon_of="user"')
        if (version is None) != (settings.model_version is None):
            raise InputError(
                "a network needs a version if the monitor has a model version field, and only then"
            )
        if others := set(network.ranges.names) & set(settings.non_features):
            raise InputError(f"the network takes {min(others)!r}, which is set to be no feature")
        self._networks[version_name(version)] = network

    def update(self, output: Output) -> Measured:
        questions = [Question.of_built_in(errors) for errors in output.misclassified]
        for errors in output.user_errors:
            questions.append(Question.of_user(errors, self._networks.get(errors.version)))
            if questions[-1].model is None and len(self._unknown_versions) < _SHOWN_VERSIONS:
                self._unknown_versions[errors.version] = None
        self._measurer.answer(questions)
        measured = Measured()
        for question in questions:
            earlier, positions, values = self._watch.network, question.positions, question.values
            measured.events += self._watch.update(positions, values, question.network)
            if earlier and earlier != self._watch.network:
                measured.restarts.append(int(positions[~np.isnan(values)][0]))
            measured.positions += positions.tolist()
            measured.values += values.tolist()
            self.outcomes.update(question.outcomes.tolist())
        return measured

    def remarks(self) -> list[str]:
        """Why errors of the user's model got no value."""
        versions = ", ".join(map(repr, self._unknown_versions))
        causes = {Outcome.SKIPPED: f"no network was given for their version ({versions})", **CAUSES}
        return [
            f"{count:,} of {self.outcomes.total():,} sampled errors have no epsilon*: {cause}."
            for outcome, cause in causes.items()
            if (count := self.outcomes[outcome])
        ]

    def snapshot(self) -> bytes:
        """The state of the detectors. It holds no network."""
        return encode_snapshot(self._watch)
