"""Quix Streams joins each label to its record, and prints its pairs per CPU-second.

python benchmarks/join_peer.py BOOTSTRAP TOPIC ROWS
"""

import sys

from agent_peers import Stopwatch
from quixstreams import Application

if __name__ == "__main__":
    bootstrap, topic, rows = sys.argv[1:]
    app = Application(bootstrap, consumer_group=topic, auto_offset_reset="earliest", loglevel=None)
    records, labels = (app.dataframe(app.topic(name)) for name in (topic, f"{topic}.labels"))
    joined = labels.join_asof(records, how="inner", on_merge="keep-left")
    joined.to_topic(app.topic(f"{topic}.out")).update(Stopwatch(int(rows)).tick)
    app.run()
