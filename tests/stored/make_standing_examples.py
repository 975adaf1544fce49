"""Stores the tasks' state in the middle of an attack: `python make_standing_examples.py FOLDER`."""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from monitoring.test_alert_state import IN_THE_FLIPS, Agent, Topics, story, write

    (folder := Path(sys.argv[1])).mkdir()
    agent = Agent(write(Topics(), story())).read(IN_THE_FLIPS)
    for task in agent.tasks:
        (folder / task.KEY.decode()).write_bytes(task.snapshot())
    (folder / "alert-state.json").write_text(json.dumps(agent.alert_state()))
