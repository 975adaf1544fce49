"""Writes the late-label join's stored formats into a new folder, which is never written again.

python tests/stored/make_join_examples.py tests/stored/join-2
"""

import sys
from pathlib import Path


def main(folder):
    # Here, because pytest imports this file in its search for doctests.
    sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[1] / "joining")]
    from support.late_labels import Joiner, late_watch
    from test_join_crashes import (
        features_and_monitor,
        shifting_records,
        topics_of_the_stored_example,
    )

    folder.mkdir()
    topics = topics_of_the_stored_example()
    runners = Joiner(topics, late_watch()).settle(), *features_and_monitor(topics)
    for name, runner in zip(("join", "features", "monitor"), runners, strict=True):
        runner.read()
        (folder / name).write_bytes(runner.task.snapshot())
    runners[0].task.note_delivered()
    for name, record in zip(("step", "bookmark"), topics.of("join-steps"), strict=True):
        (folder / name).write_bytes(record.value)
    topics.add("records", *shifting_records(range(4500, 5000)))
    runners[1].read()
    (folder / "shift").write_bytes(topics.of("joined")[-1].value)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
