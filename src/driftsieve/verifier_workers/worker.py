"""Turns `misclassified` messages into `epsilon` messages, as one member of a consumer group."""

import logging
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import numpy as np

from driftsieve.logs import about
from driftsieve.monitor.output import ModelVersion
from driftsieve.monitor.user_network import Outcome
from driftsieve.topics.connection import Connection
from driftsieve.topics.messages import EpsilonMessage, MisclassifiedMessage
from driftsieve.topics.names import VERIFIER_GROUP, MonitorTopics, Role, pattern_for
from driftsieve.topics.patience import Patience
from driftsieve.topics.reader import Reader
from driftsieve.topics.sender import Sender
from driftsieve.verifier_workers.inbox import Inbox, Request
from driftsieve.verifier_workers.measuring import Measurer, Question, by_model
from driftsieve.verifier_workers.metrics import WorkerMetrics
from driftsieve.verifier_workers.questions import Models
from driftsieve.verifier_workers.shedding import Pace, is_kept

_IDLE_SECONDS = 0.2
_LOOK_SECONDS = 1.0
_PING_SECONDS = 5.0
_ROUND_SECONDS = 5.0
"""About the most work between two commits."""

log = logging.getLogger(__name__)


class _StoppedError(Exception):
    """The round is given up. Its rows are uncommitted, so the next owner answers them."""


class Worker:
    """Serves the named monitors, or with none named, every monitor on the cluster.

    `max_lag` is the seconds of work that may pile up before it samples, and also how long rows
    wait for the user's network of their version.
    """

    def __init__(
        self,
        connection: Connection,
        monitors: list[str],
        measurer: Measurer,
        group: str = VERIFIER_GROUP,
        max_lag: float = 60.0,
    ) -> None:
        self.patience, self.metrics = Patience(endless=True), WorkerMetrics()
        self._measurer, self._pace = measurer, Pace(max_lag)
        self._sender = Sender(connection, self.patience)
        self._reader = Reader(connection, self.patience)
        self._models = Models(self._sender, self._reader)
        pattern = pattern_for(Role.MISCLASSIFIED, monitors)
        self._inbox = Inbox(connection, group, pattern, self._reader, measurer.batch_rows)
        self._verifier = ThreadPoolExecutor(1)
        self._look_at = self._ping_at = 0.0
        self._missed_pings = 0
        self._is_warm = False
        self._verifying_since: float | None = None

    def why_stuck(self, limit: float) -> str | None:
        if (since := self._verifying_since) and (seconds := time.monotonic() - since) > limit:
            return f"one verification has taken {seconds:.0f} seconds"
        if (seconds := self.patience.silent_seconds) > limit:
            return f"stuck for {seconds:.0f} seconds"
        return None

    def why_unready(self) -> str | None:
        """It needs no partition: until an agent has made its topics, there is no group to join."""
        if self.patience.is_stopping:
            return "stopping"
        if not self._is_warm:
            return "starting"
        # One request can go to the only broker that is down.
        if self._missed_pings > 1 or self.patience.is_waiting:
            return "waiting for the broker"
        return None

    def run(self) -> bool:
        """Work until `patience` is stopped, and leave the group.

        Returns False if it left a verification running, which nothing can interrupt.
        """
        with closing(self._reader), closing(self._inbox):
            self._verifier.submit(self._warm_up).result()
            self._is_warm = True
            log.info("verifying on %s", self._measurer.device)
            requests: list[Request] = []
            while not self.patience.is_stopping:
                self._inbox.fetch(0 if requests else _IDLE_SECONDS)
                self._keep_pulse()
                self._look_at_backlog()
                if requests := self._take_round():
                    try:
                        self._answer(requests)
                    except _StoppedError:
                        return False
                    self._sender.flush()
                    self._inbox.commit(requests)
        return True

    def _warm_up(self) -> None:
        """The first call is slow, and must not be taken for the cost of its rows."""
        layer = np.eye(2, dtype=np.float32), np.zeros(2, np.float32)
        self._measurer.measure(ModelVersion(0, (layer, layer)), np.array([[0.6, 0.4]], np.float32))

    def _keep_pulse(self) -> None:
        self.patience.beat()
        if time.monotonic() >= self._ping_at:
            self._missed_pings = 0 if self._inbox.is_answered() else self._missed_pings + 1
            self._ping_at = time.monotonic() + _PING_SECONDS

    def _look_at_backlog(self) -> None:
        if time.monotonic() < self._look_at:
            return
        backlog = self._inbox.backlog()
        work = sum(self._pace.seconds(*each) for each in backlog.items())
        self.metrics.note_backlog(backlog, work)
        earlier = self._pace.share
        self._pace.adapt(backlog, self._inbox.span)
        if (share := self._pace.share) < 1 == earlier:
            log.warning("behind by %.0f seconds of work: sampling %.2g%%", work, 100 * share)
        elif earlier < 1 == share:
            log.info("caught up: verifying every row")
        self.metrics.share.set(share)
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def _take_round(self) -> list[Request]:
        """What is waiting, up to a batch of rows or a few seconds of work."""
        rows = seconds = 0.0
        probed: set[str] = set()

        def fits(request: Request) -> bool:
            nonlocal rows, seconds
            more = request.rows * self._pace.share
            if rows and (rows + more > self._measurer.batch_rows or seconds > _ROUND_SECONDS):
                return False
            if request.place[0] in probed:
                return False
            is_recent = time.time() < request.written + self._pace.max_lag
            if is_recent and self._models.lacks_network(request):
                return False
            if not self._pace.knows(request.place):  # One request shows what its rows cost.
                probed.add(request.place[0])
            rows, seconds = rows + more, seconds + self._pace.seconds(request.place, more)
            return True

        return self._inbox.take(fits)

    def _answer(self, requests: list[Request]) -> None:
        questions, by_monitor = self._models.questions(requests), defaultdict(list)
        for request, question in zip(requests, questions, strict=True):
            is_shed = question.measurable & ~is_kept(question.positions, self._pace.share)
            question.outcomes[is_shed] = Outcome.SHED
            if request.message:
                by_monitor[MonitorTopics.owning(request.place[0]).monitor].append(question)
        for monitor, asked in by_monitor.items():
            self._measure(monitor, asked)
        for request, question in zip(requests, questions, strict=True):
            if message := request.message:
                answer = EpsilonMessage(
                    version=message.version if isinstance(message, MisclassifiedMessage) else 0,
                    positions=message.positions,
                    offsets=message.offsets,
                    epsilon=question.values.tolist(),
                    network=question.network,
                )
                topic, partition = request.place
                answers = MonitorTopics.owning(topic)[Role.EPSILON]
                self._sender.send(answers, partition, answer.encode())

    def _measure(self, monitor: str, questions: list[Question]) -> None:
        """In another thread, so that however long it takes, the group still hears from us."""
        rows, started = sum(int(each.measurable.sum()) for each in questions), time.perf_counter()
        job = self._verifier.submit(self._measure_each, monitor, questions)
        while wait([job], _IDLE_SECONDS).not_done:
            if self.patience.is_stopping:
                raise _StoppedError
            self._inbox.fetch(0)
            self.patience.beat()
            self._look_at_backlog()
        seconds = job.result() - started
        self._pace.note(monitor, rows, seconds)
        if seconds > _IDLE_SECONDS:
            self._look_at = 0.0  # The next round's share must rest on this cost.
        self.metrics.busy.inc(seconds)
        self.metrics.note_outcomes(monitor, np.concatenate([each.outcomes for each in questions]))

    def _measure_each(self, monitor: str, questions: list[Question]) -> float:
        """Returns the time at which it ended. A faulty model costs only its own rows."""
        for group in by_model(questions):
            self._verifying_since = time.monotonic()
            try:
                self._measurer.answer(group)
            except ValueError as error:
                with about(monitor=monitor):
                    log.warning("%s: skipped the rows of one model: %s", monitor, error)
                for question in group:
                    question.outcomes[question.measurable] = Outcome.SKIPPED
        self._verifying_since = None
        return time.perf_counter()
