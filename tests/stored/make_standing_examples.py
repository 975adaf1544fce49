"""Stores the tasks' state in the middle of an attack: `python make_standing_examples.py FOLDER`."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from monitoring.test_alert_state import DAY, IN_THE_FLIPS, Agent, story, write, write_apart
    from support.late_labels import Joiner, Topics, late_watch

    from driftsieve.agents import join_task
    from driftsieve.agents.eras import Era

    (folder := Path(sys.argv[1])).mkdir()
    agent = Agent(write(Topics(), story())).read(IN_THE_FLIPS)
    for task in agent.tasks:
        (folder / task.KEY.decode()).write_bytes(task.snapshot())
    (folder / "alert-state.json").write_text(json.dumps(agent.alert_state()))

    agent.outbox.era = Era(1_800_000_000)
    agent.outbox.reset()
    (folder / "reset").write_bytes(agent.topics.of("verdicts")[-1].value)

    # A join that has joined the first of two old pairs.
    topics, join_task.STEP_ROWS = Topics(), 1
    for topic in ("records", "labels"):
        write_apart(topics, topic, range(2), age=DAY)
    joiner = Joiner(topics, late_watch())
    while not topics.joined():
        joiner.task.plan(topics.now)
        joiner.read()
    (folder / "join").write_bytes(joiner.task.snapshot())
