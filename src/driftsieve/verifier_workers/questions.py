"""Pairs each request with the model of its own version, and never with another."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from driftsieve.errors import InputError
from driftsieve.logs import about
from driftsieve.monitor.output import Misclassified, ModelVersion
from driftsieve.monitor.user_network import CAUSES, Outcome, UserNetwork
from driftsieve.topics.messages import MisclassifiedMessage, ModelMessage, UserErrorsMessage, decode
from driftsieve.topics.names import MonitorTopics, Place, Role
from driftsieve.topics.networks import PublishedNetworks, described
from driftsieve.topics.reader import Reader, Record
from driftsieve.topics.sender import Sender
from driftsieve.verifier_workers.inbox import Request, about_place
from driftsieve.verifier_workers.measuring import Question

log = logging.getLogger(__name__)


class Models:
    def __init__(self, sender: Sender, reader: Reader) -> None:
        self._sender, self._reader = sender, reader
        self._published: dict[str, PublishedNetworks] = {}
        self._logged: set[tuple[str, str, Outcome]] = set()

    def lacks_network(self, request: Request) -> bool:
        """Whether it is for a network that the user may yet publish."""
        message = request.message
        return isinstance(message, UserErrorsMessage) and not self._network(request.place, message)

    def questions(self, requests: Sequence[Request]) -> list[Question]:
        """One for each request. Those for the same model get the same object."""
        built_in, questions = self._built_in(requests), []
        for request in requests:
            with about_place(request.place):
                match message := request.message:
                    case UserErrorsMessage():
                        questions.append(self._of_user(request.place, message))
                    case MisclassifiedMessage():
                        model = built_in.get((request.place, message.model_offset))
                        questions.append(_of_built_in(request.place, message, model))
                    case _:
                        questions.append(Question.without_model(np.zeros(0, np.int64)))
        return questions

    def _of_user(self, place: Place, message: UserErrorsMessage) -> Question:
        question = Question.of_user(message.errors(), self._network(place, message))
        for outcome, cause in CAUSES.items():
            fault = place[0], question.network, outcome
            if fault not in self._logged and outcome in question.outcomes.tolist():
                self._logged.add(fault)
                subject = MonitorTopics.owning(place[0]).monitor, described(message.version)
                log.warning("%s, %s: some errors get no epsilon*: %s", *subject, cause)
        return question

    def _network(self, place: Place, message: UserErrorsMessage) -> UserNetwork | None:
        topics = MonitorTopics.owning(place[0])
        if topics.monitor not in self._published:
            self._published[topics.monitor] = PublishedNetworks(topics, self._sender, self._reader)
        with about(monitor=topics.monitor):
            return self._published[topics.monitor].get(message.version)

    def _built_in(
        self, requests: Sequence[Request]
    ) -> dict[tuple[Place, int], ModelVersion | None]:
        wanted = defaultdict(set)
        for request in requests:
            if isinstance(request.message, MisclassifiedMessage):
                wanted[request.place].add(request.message.model_offset)
        models: dict[tuple[Place, int], ModelVersion | None] = {}
        for (topic, partition), offsets in wanted.items():
            stored = self._reader.pick(MonitorTopics.owning(topic)[Role.MODELS], partition, offsets)
            with about_place(place := (topic, partition)):
                models |= {(place, at): _model(record) for at, record in stored.items()}
        return models


def _model(record: Record) -> ModelVersion | None:
    try:
        return decode(record.value, ModelMessage).model()
    except InputError as error:
        log.warning("skipped the model at offset %d: %s", record.offset, error)
        return None


def _of_built_in(place: Place, rows: MisclassifiedMessage, model: ModelVersion | None) -> Question:
    positions = np.array(rows.positions, np.int64)
    if model is None or model.version != rows.version:
        log.warning("%s partition %d: version %d is not in the models topic", *place, rows.version)
        return Question.without_model(positions)
    return Question.of_built_in(Misclassified(model, positions, rows.points.array()))
