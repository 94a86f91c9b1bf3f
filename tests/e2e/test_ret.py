"""ret: its events, their positions, and the built-in sinks."""

import json
import signal
import sys
from pathlib import Path

import pytest

from support import datasets, rdb
from support.cluster import Cluster
from support.contents import contents_in, contents_of
from support.resp import encode
from support.tools import failure, json_bytes, run

# Handles events until it meets the key "poison" while the file "poisoned" exists.
CONSUMER = """
import json, os, sys
for line in sys.stdin:
    event = json.loads(line)
    if "poison" in event.get("command", []) and os.path.exists("poisoned"):
        sys.exit(3)
    with open("handled", "a") as log:
        log.write(line)
    print(event["position"], flush=True)
"""


def events_in(output):
    return [json.loads(line) for line in output.split(b"\n")[:-1]]


def commands_in(events):
    return [(event["db"], " ".join(event["command"])) for event in events if event["event"] == "command"]


def handled():
    return events_in(Path("handled").read_bytes()) if Path("handled").exists() else []


def following(launch, source, *options):
    job = launch("ret", "-s", source.uri, "-n", "jsonl", *options)
    job.until(lambda: b"snapshot_end" in job.output)
    return job


@pytest.mark.parametrize("name", ["redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1"])
def test_a_snapshot_is_followed_by_the_commands(name, start, launch):
    source = datasets.fill(start(name))
    job = following(launch, source)
    first, *keys, last = events_in(job.output)
    assert (first["event"], last["event"]) == ("snapshot_start", "snapshot_end")
    assert {event["position"] for event in [first, *keys]} == {"start"}
    assert contents_in([event for event in keys if event["event"] == "key"]) == contents_of(source)
    assert [event["code"].encode() for event in keys if "code" in event] == [datasets.LIBRARY] * source.has(
        "functions"
    )

    source.pipeline([["PUBLISH", "__sentinel__:hello", 1], ["SELECT", 2], ["SET", b"\xff", 'a"\n']])
    job.until(lambda: b'"command":' in job.output)
    job.signal(signal.SIGINT).end(130)
    (event,) = events_in(job.output)[len(keys) + 2 :]
    assert event["db"] == 2 and list(map(json_bytes, event["command"])) == [b"SET", b"\xff", b'a"\n']


@pytest.mark.parametrize("name", ["redis-7.0", "redis-8.8"])
def test_each_position_resumes_between_transactions_and_in_its_database(name, start, launch):
    source = start(name)
    job = following(launch, source)
    lines = "SELECT 3|INCR a|MULTI|INCR b|SELECT 4|INCR c|EXEC|INCR d|INCR end"
    source.pipeline(line.split() for line in lines.split("|"))
    job.until(lambda: b"end" in job.output.split(b"snapshot_end")[1])
    events = events_in(job.output)[1:]
    commands = commands_in(events)
    assert commands == [
        (3, "INCR a"),
        (3, "MULTI"),
        (3, "INCR b"),
        (4, "INCR c"),
        (4, "EXEC"),
        (4, "INCR d"),
        (4, "INCR end"),
    ]

    for event, done in zip(events, [0, 1, 1, 1, 1, 5, 6]):
        resumed = launch("ret", "-s", source.uri, "-n", "jsonl", "--from", event["position"])
        resumed.until(lambda: b"end" in resumed.output)
        assert commands_in(events_in(resumed.output)) == commands[done:]
    replid, offset, db = events[5]["position"].split(":")
    resumed = launch(
        "ret", "-s", f"{source.uri}?replId={replid}&replOffset={offset}&replStreamDB={db}", "-n", "jsonl"
    )
    resumed.until(lambda: commands_in(events_in(resumed.output)) == commands[5:])
    assert source.info("sync_full") == "1"


def test_filters_hold_for_commands(start, launch):
    source = start("redis-7.0")
    source("MSET", "user:0", 0, "other", 0)
    job = following(
        launch,
        source,
        "-k",
        "user:.*",
        "-d",
        0,
        "-t",
        "string",
        "--rename-prefix",
        "user=u",
        "--map-db",
        "0=9",
    )
    lines = "MSET other 1 user:1 1|MULTI|INCR other|INCR other|EXEC|SADD user:2 a|"
    lines += "RENAME user:1 gone|SELECT 1|INCR user:3|FLUSHALL"
    source.pipeline(line.split() for line in lines.split("|"))
    job.until(lambda: b'"DEL"' in job.output)
    events = events_in(job.output)
    assert [(event["db"], event["key"]) for event in events if "key" in event] == [(9, "u:0")]
    assert commands_in(events) == [(9, "MSET u:1 1"), (1, "FLUSHALL"), (9, "DEL u:1")]


def test_payloads_can_be_restored(start):
    source, target = datasets.fill(start("redis-7.4")), start("redis-7.4")
    for event in events_in(run("ret", "-s", source.save(), "-n", "jsonl", "-p", "dump", "-d", 0).stdout):
        if event["event"] == "key":
            target(
                "RESTORE",
                json_bytes(event["key"]),
                event.get("expiry", 0),
                json_bytes(event["payload"]),
                "ABSTTL",
            )
    assert contents_of(target) == contents_of(source, dbs=[0])


def test_files_have_positions_too():
    commands = [["MULTI"], ["INCR", "a"], ["EXEC"], ["INCR", "b"]]
    base = rdb.dump(rdb.aux("aof-preamble", 1), rdb.text("a"), rdb.text("b"))
    Path("log.aof").write_bytes(base + b"".join(encode(*command) for command in commands))
    events = events_in(run("ret", "-s", "log.aof", "-n", "jsonl").stdout)
    assert [event["event"] for event in events] == [
        "snapshot_start",
        "key",
        "key",
        "snapshot_end",
        *["command"] * 4,
    ]
    for index, rest in [(0, 0), (1, 2), (3, 4), (5, 4), (6, 7), (7, 8)]:
        assert (
            events_in(run("ret", "-s", "log.aof", "-n", "jsonl", "--from", events[index]["position"]).stdout)
            == events[rest:]
        )
    assert "another source" in failure(
        "ret", "-s", rdb.write(), "-n", "jsonl", "--from", events[1]["position"]
    )
    assert run("ret", "-s", "log.aof", "-n", "example").stdout == b"rdb count 2\naof count 4\n"


def test_a_damaged_dump_gives_no_event():
    Path("cut.rdb").write_bytes(rdb.dump(*(rdb.text(n) for n in range(9000)))[:-4])
    assert run("ret", "-s", "cut.rdb", "-n", "jsonl", code=1).stdout == b""


def test_a_program_confirms_and_a_failure_never_passes_its_event(start, launch):
    source = start("redis-7.0")
    source("SET", "old", 1)
    Path("poisoned").touch()
    arguments = [
        "ret",
        "-s",
        source.uri,
        "-n",
        "exec",
        "--checkpoint",
        "position",
        "--",
        sys.executable,
        "-c",
        CONSUMER,
    ]
    job = launch(*arguments)
    job.until(lambda: len(handled()) == 3)
    source("INCR", "before")
    assert source("WAIT", 1, 5000) == 1 and commands_in(handled()) == [(0, "INCR before")]
    source.pipeline([["INCR", "poison"], ["INCR", "after"]])
    assert "status 3" in job.end(1)

    Path("poisoned").unlink()
    job = launch(*arguments)
    job.until(lambda: len(handled()) == 6 and handled()[-1]["position"] in Path("position").read_text())
    job.kill()
    source("INCR", "last")
    job = launch(*arguments)
    job.until(lambda: len(handled()) == 7)
    job.signal(signal.SIGTERM).end(143)
    assert [text.split()[1] for _, text in commands_in(handled())] == ["before", "poison", "after", "last"]
    assert source.info("sync_full") == "1" and handled()[-1]["position"] in Path("position").read_text()


def test_what_a_program_has_not_confirmed_comes_again():
    dump = rdb.write(rdb.text("a"), rdb.text("b"))
    arguments = ["ret", "-s", dump, "-n", "exec", "--checkpoint", "position", "-c"]
    run(*arguments, "sed -n 2p")
    run(*arguments, "tee handled")
    assert [event.get("key") for event in handled()] == ["b", None]
    assert "no position" in failure(*arguments, "echo hello; cat > /dev/null", "--from", "start")


def test_a_position_that_the_backlog_has_lost_stops_the_job(start, launch):
    source = start("redis-7.0", repl_backlog_size=16384)
    job = following(launch, source)
    job.kill()
    source.pipeline([["SET", "filler", "x" * 20_000]] * 20)
    position = events_in(job.output)[-1]["position"]
    assert "backlog" in failure("ret", "-s", source.uri, "-n", "jsonl", "--from", position)


def test_a_cluster_has_one_position_for_all_its_shards(start, launch):
    cluster = Cluster(start)
    cluster.fill(30)
    job = following(launch, cluster)
    job.kill()
    events = events_in(job.output)
    cluster.fill(60)
    job = launch("ret", "-s", cluster.uri, "-n", "jsonl", "--from", events[-1]["position"])
    job.until(lambda: len(events_in(job.output)) == 60)
    assert len(events) == 32 and {text for _, text in commands_in(events_in(job.output))} == {
        f"SET key:{n} {n}" for n in range(60)
    }


@pytest.mark.parametrize(
    "options",
    [
        ["-n", "unknown"],
        ["-n", "jsonl", "--checkpoint", "file"],
        ["-n", "exec"],
        ["-n", "jsonl", "-p", "other"],
        ["-n", "jsonl", "--from", "here"],
    ],
)
def test_a_wrong_command_line_exits_2(options):
    failure("ret", "-s", rdb.write(), *options, code=2)


def test_another_file_is_not_taken_for_a_checkpoint():
    dump = rdb.write()
    assert "not a checkpoint" in failure("ret", "-s", dump, "-n", "example", "--checkpoint", dump)


@pytest.mark.parametrize("sink", [["example"], ["exec", "-c", "cat"]])
def test_the_checkpoint_moves_on_with_what_is_filtered_out(sink, start, launch):
    source = start("redis-7.0")
    job = launch("ret", "-s", source.uri, "-k", "wanted", "--checkpoint", "position", "-n", *sink)
    job.until(lambda: source("WAIT", 1, 10) == 1 and Path("position").exists())
    source.pipeline([["INCR", "wanted"], ["MULTI"], ["INCR", "a"], ["INCR", "b"], ["EXEC"], ["INCR", "c"]])
    job.until(lambda: f":{source.info('master_repl_offset')}:" in Path("position").read_text())
