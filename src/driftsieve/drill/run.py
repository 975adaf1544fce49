"""A whole drill, from the first record that it reads to its scorecard."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from driftsieve.agents.preflight import check_fields
from driftsieve.agents.settings import AgentSettings, Watch
from driftsieve.drill.bounds import Bounds, Deadline, InconclusiveError
from driftsieve.drill.live import LiveDrill
from driftsieve.drill.outputs import Outputs
from driftsieve.drill.shadow import ShadowOptions, check_port, running_shadow, shadow_of
from driftsieve.drill.traffic import Recorder, Rows
from driftsieve.errors import InputError
from driftsieve.evaluation.drill.campaign import aim
from driftsieve.evaluation.drill.rehearsal import SETTLING_ROWS, Rehearsal, rows_needed
from driftsieve.evaluation.drill.scorecard import Mode, Scorecard, Stretch
from driftsieve.evaluation.drill.scoring import Trial, conclude, score_step
from driftsieve.evaluation.drill.script import MOST_RECORDS, Script
from driftsieve.topics.connection import BrokerError
from driftsieve.topics.creation import Cluster
from driftsieve.topics.reader import Reader


@dataclass
class Drill:
    settings: AgentSettings
    watch: Watch
    script: Script
    mode: Mode
    bounds: Bounds
    shadow: ShadowOptions
    sweeps: bool
    say: Callable[[str], None]
    trials: list[Trial] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._deadline = Deadline(self.bounds.seconds)
        self._notes: list[str] = []
        self._offsets: dict[int, list[int]] = {}
        self._is_scraped = False
        self.card = Scorecard(
            id=secrets.token_hex(4),
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            mode=self.mode,
            topic=self.watch.topic,
            monitor=self.watch.topics.monitor,
            seed=self.script.seed,
        )

    @contextmanager
    def run(self) -> Iterator[Scorecard]:
        """Yields the scorecard while any shadow monitor still runs, and cleans up afterwards."""
        with ExitStack() as stack:
            try:
                self._carry_out(stack)
            except InconclusiveError as reason:
                self.card = replace(self.card, result="inconclusive", summary=str(reason))
            self.card = replace(self.card, notes=self._notes)
            yield self.card

    def linger(self) -> None:
        """Give Prometheus the time to scrape the shadow monitor's verdicts."""
        if self._is_scraped and (seconds := self.shadow.linger):
            self.say(f"Serving its metrics for {seconds:g} more seconds. Ctrl-C ends that.")
            time.sleep(seconds)

    def _carry_out(self, stack: ExitStack) -> None:
        kafka, watch, deadline = self.settings.kafka, self.watch, self._deadline
        if self.mode == "shadow":
            check_port(self.shadow)
        cluster = Cluster(kafka)
        reader = stack.enter_context(closing(Reader(kafka, deadline)))
        recorder = Recorder(watch, reader, self.bounds, deadline)
        partitions = self._partitions(cluster, reader, recorder.topic)
        if self.mode == "live":
            outputs = stack.enter_context(closing(Outputs(kafka, reader, watch)))
            live = LiveDrill(self.settings, watch, reader, outputs, self.bounds, deadline, self.say)
            partitions, notes = live.watched(cluster, partitions)
            self._notes += notes
            pasts = self._record(recorder, partitions, watch.warm_up + SETTLING_ROWS)
            script = aim(self.script, [rows.batch for rows in pasts.values()], watch)
            trials, notes = live.run(script, pasts, self.card.id)
            self._notes += notes
            self._score(script, trials)
            return

        recorded = self._record(recorder, partitions, rows_needed(self.script, watch))
        traffic = {number: recorded.pop(number).batch for number in list(recorded)}
        script, shadow = aim(self.script, list(traffic.values()), watch), None
        if self.mode == "shadow":
            twin, options = shadow_of(watch, self.card.id), self.shadow
            self.card = replace(self.card, shadow_monitor=twin.name)
            self.say(f"Starting the shadow monitor {twin.name}.")
            # It starts up while the baseline is worked out.
            shadow = stack.enter_context(
                running_shadow(twin, len(traffic), kafka, cluster, options, deadline, self.say)
            )
        rehearsal = Rehearsal(
            script, traffic, watch.monitor_settings, lambda: deadline.check("working in memory")
        )
        self._notes += rehearsal.remarks
        self._offsets = {n: self._offsets[n][-used:] for n, used in rehearsal.used.items()}
        attacked = {number: each.records for number, each in rehearsal.campaigns.items()}
        self._score(script, rehearsal.trials(shadow.observe(attacked, reader) if shadow else None))
        self._is_scraped = shadow is not None
        if self.sweeps:
            self.card = replace(self.card, sweep=rehearsal.sweep())

    def _partitions(self, cluster: Cluster, reader: Reader, topic: str) -> Sequence[int]:
        try:
            cluster.identity(topic)  # To count its partitions could make the broker create it.
        except BrokerError as error:
            if self.watch.labels:
                raise InputError(
                    f"a monitor with late labels is drilled on its joined rows, so its agent must "
                    f"have run first: {error}"
                ) from error
            raise
        count = cluster.partitions(topic)
        chosen = sorted(set(self.bounds.partitions)) or range(count)
        if chosen[-1] >= count:
            raise InputError(f"{topic} has no partition {chosen[-1]}; its last is {count - 1}")
        if (total := len(chosen) * self.bounds.records) > MOST_RECORDS:
            raise InputError(
                f"the drill would read {total:,} records, and can hold {MOST_RECORDS:,}; "
                "choose fewer with --partition, --records or --length"
            )
        check_fields(self.watch.of_joined_rows if self.watch.labels else self.watch, reader, count)
        return chosen

    def _record(
        self, recorder: Recorder, partitions: Sequence[int], needed: int
    ) -> dict[int, Rows]:
        self.say(f"Reading {recorder.topic}.")
        tapes, notes = recorder.record(partitions, needed)
        self._notes += notes
        most, newest = self.bounds.records, self.bounds.offset is None
        recorded = {tape.partition: tape.rows(most, newest=newest) for tape in tapes}
        for number, rows in recorded.items():
            self._offsets[number] = [record.offset for record in rows.records]
        return recorded

    def _score(self, script: Script, trials: list[Trial]) -> None:
        self.trials, watch = trials, self.watch
        steps = [score_step(trials, number, step) for number, step in enumerate(script.steps)]
        result, summary = conclude(steps)
        traffic = [self._stretch(trial) for trial in trials]
        self.card = replace(self.card, result=result, summary=summary, traffic=traffic, steps=steps)
        if any(stretch.baseline_poisonings for stretch in traffic):
            self._notes.append("The untouched traffic gets a poisoning verdict of its own.")
        if self.mode == "shadow" and any(trial.has_natural_drift for trial in trials):
            self._notes.append("The traffic has a drift of its own, which fires the drift alert.")
        if watch.watch_only:
            self._notes.append("The real monitor only watches, so it keeps no poison out.")
        if watch.prediction and any(step.attack == "features" for step in script.steps):
            self._notes.append("Altered records keep your model's prediction for the real ones.")

    def _stretch(self, trial: Trial) -> Stretch:
        offsets, natural = self._offsets[trial.partition], trial.baseline.verdicts
        return Stretch(
            partition=trial.partition,
            first_offset=offsets[0],
            last_offset=offsets[-1],
            records=len(offsets),
            baseline_drifts=[event.position for event in natural if event.type == "drift"],
            baseline_poisonings=[event.position for event in natural if event.type != "drift"],
        )
