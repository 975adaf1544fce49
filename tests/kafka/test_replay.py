import json

from support.commands import call, refusal, succeed
from support.streams import attacked
from support.topics import read

from driftsieve.streams.attacks import Attack
from driftsieve.streams.batch import concat
from driftsieve.streams.benchmarks import open_benchmark


def values(broker, topic, partition=0):
    return [json.loads(message.value()) for message in read(broker, topic, partition)]


def test_a_generator_is_dealt_over_partitions_with_its_attacks(broker, topic):
    attacks = ("--attack", "flip:100:300:0.5", "--attack", "concept:600:250")
    place = ("--bootstrap", broker.bootstrap, "--topic", topic, "--partitions", 2)
    call("replay", "tree", *place, "--rows", 1000, "--drift-at", 500, "--seed", 3, *attacks)
    attacks = [Attack("flip", 100, 300, 0.5), Attack("concept", 600, 250)]
    records = attacked("tree", 1000, drifts=[500], attacks=attacks, seed=3)[0].to_records()
    assert [values(broker, topic, partition) for partition in (0, 1)] == [
        records[::2],
        records[1::2],
    ]


def test_a_file_goes_out_as_json_at_the_rate_with_kept_columns_spared(embedded, topic, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("id,amount,ok\n" + "".join(f"0{n},{n}.5,{n % 2}\n" for n in range(40)))
    attack = ("--attack", "features:20:20:1", "--label", "ok", "--keep", "id")
    succeed(
        "replay", file, "--bootstrap", embedded.bootstrap, "--topic", topic, "--rate", 40, *attack
    )
    clean = [{"id": f"0{n}", "amount": n + 0.5, "ok": n % 2} for n in range(40)]
    sent = values(embedded, topic)
    assert sent[:20] == clean[:20]
    assert sent[20:] != clean[20:]
    assert [(each["id"], each["ok"]) for each in sent] == [
        (each["id"], each["ok"]) for each in clean
    ]
    # Sleeping can only make this longer, so a busy machine cannot fail it.
    times = [message.timestamp()[1] for message in read(embedded, topic)]
    assert times[-1] - times[0] > 500


def test_a_partition_that_the_topic_lacks_gets_one_line(embedded, topic):
    place = ("--bootstrap", embedded.bootstrap, "--topic", topic, "--partition", 9)
    assert "has 4 partitions and needs 10" in refusal("replay", "sea", *place)


def test_a_synthetic_benchmark_goes_out_by_its_name(embedded, topic):
    place = ("--bootstrap", embedded.bootstrap, "--topic", topic)
    call("replay", "sea_g", *place, "--rows", 400, "--seed", 2)
    assert values(embedded, topic) == concat([*open_benchmark("SEA_G", 400, seed=2)]).to_records()
    assert "--noise is for generators" in refusal("replay", "SEA_G", *place, "--noise", 0.1)


def test_a_real_benchmark_goes_out_with_its_attack(embedded, topic, tmp_path):
    (tmp_path / "SUSY.csv").write_text("".join(f"{n % 2}{f',{n}' * 18}\n" for n in range(9)))
    place = ("--bootstrap", embedded.bootstrap, "--topic", topic, "--data", tmp_path)
    call("replay", "susy", *place, "--rows", 6, "--attack", "concept:4:2")
    sent = [(each["x17"], each["label"]) for each in values(embedded, topic)]
    assert sent == [(0, 0), (1, 1), (2, 0), (3, 1), (4, 1), (5, 0)]
    assert "HIGGS.csv.gz; pass --download" in refusal("replay", "higgs", *place)
