"""The agent's peers. Each reads a topic from its start and prints its rows per CPU-second.

python benchmarks/agent_peers.py {faust,quix} BOOTSTRAP TOPIC ROWS
"""

import asyncio
import os
import sys
import time


class Stopwatch:
    """Starts at the first row, and ends the process at the last."""

    def __init__(self, rows: int) -> None:
        self.rows, self.seen = rows, 0

    def tick(self, *_) -> None:
        if not self.seen:
            self.started = time.process_time()
        self.seen += 1
        if self.seen == self.rows:
            print(self.rows / (time.process_time() - self.started), flush=True)
            os._exit(0)


async def faust_with_river(bootstrap: str, topic: str, stopwatch: Stopwatch) -> None:
    import faust
    from river import drift, tree

    app = faust.App("peer", broker=f"kafka://{bootstrap}", web_enabled=False)
    model, detector = tree.HoeffdingAdaptiveTreeClassifier(seed=0), drift.ADWIN()

    @app.agent(app.topic(topic), name="learn")
    async def learn(records):
        async for record in records:
            label = record.pop("label")
            detector.update(model.predict_one(record) != label)
            model.learn_one(record, label)
            stopwatch.tick()

    await app.start()
    await app.wait_until_stopped()


def quix_doing_nothing(bootstrap: str, topic: str, stopwatch: Stopwatch) -> None:
    from quixstreams import Application

    app = Application(bootstrap, consumer_group="quix", auto_offset_reset="earliest", loglevel=None)
    app.dataframe(app.topic(topic)).update(stopwatch.tick)
    app.run()


if __name__ == "__main__":
    peer, *place, rows = sys.argv[1:]
    if peer == "faust":
        asyncio.run(faust_with_river(*place, Stopwatch(int(rows))))
    else:
        quix_doing_nothing(*place, Stopwatch(int(rows)))
