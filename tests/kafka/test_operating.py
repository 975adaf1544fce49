"""Several monitors in one agent, and stopping it, as an operator would."""

from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions
from support.commands import succeed, wait_for
from support.streams import attacked
from support.topics import produce, routed_on, wait_until_committed

from driftsieve.topics.creation import Cluster
from driftsieve.topics.embedded import embedded_broker
from driftsieve.topics.names import MonitorTopics, Role

RECORDS = attacked("sea", 3000)[0].to_records()


def test_faults_stay_in_their_monitor_and_partition_and_are_mended_live(
    real, topic, start, tmp_path
):
    sound, damaged, mistyped = (f"{topic}.{name}" for name in ("sound", "damaged", "mistyped"))
    cluster, config = Cluster(real), tmp_path / "agent.toml"
    cluster.ensure({sound: {}, damaged: {}, mistyped: {}}, partitions=1)
    for name in (sound, damaged, mistyped):
        produce(real, name, RECORDS)
    cluster.ensure_monitor(topics := MonitorTopics(damaged), partitions=1)
    produce(real, topics[Role.STATE], [b"rubbish"], key=b"checkpoint/5/00000000/0/1")
    monitors = ((sound, "label"), (damaged, "label"), (mistyped, "lable"))
    config.write_text(
        f'checkpoint_seconds = 0.3\nkafka.bootstrap = "{real.bootstrap}"\n'
        + "".join(
            f'[[monitors]]\ntopic = "{name}"\nlabel = "{label}"\n' for name, label in monitors
        )
    )
    agent = start("agent", "--config", config)
    agent.wait_until_it_says(f"monitor {mistyped} has stopped: no field 'lable'")
    agent.wait_until_it_says(f"watching {damaged}")
    wait_until_committed(real, f"driftsieve.{sound}", sound)
    assert [agent.metric("driftsieve_monitor_up", monitor=m) for m, _ in monitors] == [1, 1, 0]
    assert agent.metric("driftsieve_stalled_partitions", monitor=damaged) == 1
    assert agent.metric("driftsieve_records_total", monitor=damaged) == 0

    admin = AdminClient(real.config())
    admin.create_partitions([NewPartitions(sound, 2)])[sound].result()
    command = agent.wait_until_it_says("run `driftsieve (reset .*)`")[1].split()
    assert "partition 0" in succeed(*command, "--config", config)
    produce(real, sound, RECORDS, partition=1)
    wait_until_committed(real, f"driftsieve.{damaged}", damaged)
    wait_until_committed(real, f"driftsieve.{sound}", sound, [0, 1])
    assert agent.metric("driftsieve_stalled_partitions") == 0
    assert agent.metric("driftsieve_records_total", monitor=sound) == 2 * len(RECORDS)
    places = (sound, 0), (sound, 1), (damaged, 0)
    counts = {len(routed_on(real, name, "clean", partition)) for name, partition in places}
    assert len(counts) == 1
    assert counts.pop() > 2000
    agent.stop()


def test_sigterm_drains_and_ends_an_agent_and_a_worker_even_without_a_broker(topic, start):
    with embedded_broker() as broker:
        place, group = ("--bootstrap", broker.bootstrap), f"driftsieve.{topic}"
        produce(broker, topic, RECORDS)
        options = ("agent", *place, "--topic", topic, "--label", "label")
        drained, unsaved = (
            start(*options, "--name", name, "--checkpoint-seconds", 3600)
            for name in (topic, f"{topic}.other")
        )
        worker = start("verifier", *place)
        worker.wait_until_it_says("verifying")
        for agent in (drained, unsaved):
            wait_for(lambda a=agent: a.metric("driftsieve_records_total") == 3000, "the records")
        drained.stop()
        wait_until_committed(broker, group, topic)
    for service in (unsaved, worker):
        service.process.terminate()
    assert unsaved.process.wait(40) == 1
    assert "the broker" in unsaved.log.splitlines()[-1]
    assert worker.process.wait(40) in (0, 1)
    assert "Traceback" not in unsaved.log + worker.log
