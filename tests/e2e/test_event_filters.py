"""ret filters and maps commands as rst does, and protects its checkpoint."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.replication import parse_events, run_commands, wait_for_ack, wait_until_received, write_aof
from support.servers import wait_until
from support.tools import command, run

# Logs and confirms each event. The file "throttle" slows it down, and "eof" shows that its input ended.
CONSUMER = """
import json, os, sys, time
with open("events.jsonl", "a") as log:
    for line in sys.stdin:
        if os.path.exists("throttle"):
            time.sleep(0.005)
        print(line, end="", file=log, flush=True)
        print(json.loads(line)["position"], flush=True)
open("eof", "w").close()
"""
EXEC_OPTIONS = ["-n", "exec", "--checkpoint", "checkpoint", "--", sys.executable, "-c", CONSUMER]


def read_consumer_log():
    return Path("events.jsonl").read_bytes() if Path("events.jsonl").exists() else b""


def start_streaming(launch, source, *options):
    job = launch("ret", "-s", source.uri, *options, *EXEC_OPTIONS)
    job.until(lambda: b"snapshot_end" in read_consumer_log())
    return job


def get_stream_events():
    """Returns the events after the snapshot, without MULTI and EXEC."""
    events = parse_events(read_consumer_log().partition(b"snapshot_end")[2].partition(b"\n")[2])
    return [event for event in events if event.get("command") not in (["MULTI"], ["EXEC"])]


def capture_events(launch, source, script, *options):
    """Runs `script`. Returns (db, line) for each command event and (db, key, value) for each key event."""
    job = start_streaming(launch, source, *options)
    run_commands(source, script)
    wait_for_ack(job, source).signal(signal.SIGTERM).end(143)
    return [
        (event["db"], event["key"], event["value"])
        if event["event"] == "key"
        else (event["db"], " ".join(event["command"]))
        for event in get_stream_events()
    ]


def test_database_arguments_are_mapped(start, launch):
    script = "SET k 1|COPY k copy DB 3|MOVE k 3|SWAPDB 0 3"
    events = capture_events(launch, start("redis-7.0"), script, "-d", 0, 3, "--map-db", "0=4", "3=5")
    assert events[:3] == [(4, "SET k 1"), (4, "COPY k copy DB 5"), (4, "MOVE k 5")]
    assert [line for _, line in events[3:]] == ["SWAPDB 4 5"]


@pytest.mark.parametrize(
    "script, options", [("SWAPDB 0 1", ["-d", 0]), ("FLUSHDB", ["--map-db", "*=0"])], ids=str
)
def test_a_database_command_that_the_mapping_cannot_express_stops_the_job(script, options, start, launch):
    source = start("redis-7.0")
    run_commands(source, "SET zero 0|SELECT 1|SET one 1")
    job = start_streaming(launch, source, *options)
    run_commands(source, script)
    wait_until(lambda: job.process.poll() is not None or get_stream_events())
    assert get_stream_events() == []
    assert script.split()[0] in job.end(1).upper()


def test_the_flush_of_a_shard_names_its_slots(start, launch):
    source = Cluster(start)
    job = start_streaming(launch, source)
    source.masters[0]("FLUSHALL")
    (event,) = job.until(get_stream_events)
    assert event["command"] == ["FLUSHALL", "SLOTS", "0", "5460"] and event["slots"] == [[0, 5460]]


@pytest.mark.parametrize("options", [["-k", "user:.*"], ["--exclude", "secret:.*"]], ids=str)
def test_msetex_and_publish_are_filtered(options, start, launch):
    script = "MSETEX 2 user:1 a secret:1 b EX 600|PUBLISH secret:news c|PUBLISH user:news d"
    events = capture_events(launch, start("redis-8.8"), script, *options)
    assert "secret" not in repr(events)
    assert "user:1 a" in events[0][1] and events[-1] == (0, "PUBLISH user:news d")


def test_the_keys_of_an_unknown_command_are_filtered_and_renamed(start, launch):
    # A renamed command stands in for a module's: only the source's COMMAND GETKEYS knows its keys.
    source = start("redis-7.0", conf="rename-command SADD MODULE.ADD")
    script = "MODULE.ADD secret:1 a|MODULE.ADD user:1 b"
    events = capture_events(launch, source, script, "-k", "user:.*", "--rename-prefix", "user:=u:")
    assert events in ([(0, "MODULE.ADD u:1 b")], [(0, "u:1", ["b"])])


def test_a_module_command_in_an_aof_never_delivers_an_excluded_key(launch):
    job = launch("ret", "-s", write_aof("JSON.SET secret:1 $ 1"), "-n", "jsonl", "--exclude", "secret:.*")
    assert job.process.wait(60) in (0, 1) and b"secret" not in job.output


@pytest.mark.parametrize(
    "script, expected",
    [
        ("SET tmp value|RENAME tmp user:1", [(0, "user:1", "value")]),
        ("RENAME user:0 tmp", [(0, "DEL user:0")]),
    ],
    ids=["into the filter", "out of the filter"],
)
def test_a_rename_across_the_filter_becomes_a_key_or_a_deletion(script, expected, start, launch):
    source = start("redis-7.0")
    source("SET", "user:0", "value")
    assert capture_events(launch, source, script, "-k", "user:.*") == expected


def test_overwriting_a_key_with_a_filtered_type_becomes_a_deletion(start, launch):
    source = start("redis-7.0")
    source("HSET", "k", "f", 1)
    assert capture_events(launch, source, "SET k string", "-t", "hash") == [(0, "DEL k")]


def test_a_rename_into_the_filter_stops_a_job_that_reads_an_aof():
    path = write_aof("SET tmp value|RENAME tmp user:1")
    result = run("ret", "-s", path, "-n", "jsonl", "-k", "user:.*", code=1)
    assert "RENAME" in result.stderr.upper() and b"RENAME" not in result.stdout


def test_a_checkpoint_is_locked(start, launch):
    source = start("redis-7.0")
    first = wait_for_ack(launch("ret", "-s", source.uri, *EXEC_OPTIONS), source)
    second = launch("ret", "-s", source.uri, *EXEC_OPTIONS)
    wait_until(lambda: second.process.poll() is not None or source.info("connected_slaves") == "2")
    assert source.info("connected_slaves") == "1"
    assert "checkpoint" in second.end(1)
    source("SET", "once", 1)
    wait_for_ack(first, source)
    assert read_consumer_log().count(b'"once"') == 1


def test_a_checkpoint_is_bound_to_its_filters(start, launch):
    source = start("redis-7.0")
    job = wait_for_ack(launch("ret", "-s", source.uri, "-k", "a", *EXEC_OPTIONS), source)
    job.signal(signal.SIGTERM).end(143)
    checkpoint = Path("checkpoint").read_bytes()
    job = launch("ret", "-s", source.uri, "-k", "a", "b", *EXEC_OPTIONS)
    assert "filters" in job.end(1, seconds=30) and Path("checkpoint").read_bytes() == checkpoint
    wait_for_ack(launch("ret", "-s", source.uri, "-k", "a", *EXEC_OPTIONS), source)
    assert source.info("sync_full") == "1"


def test_received_commands_survive_a_restart_beyond_the_backlog(start, launch):
    source = start("redis-7.0", repl_backlog_size=16384)
    arguments = ["ret", "-s", source.uri, "--spool-dir", ".", *EXEC_OPTIONS]
    job = wait_for_ack(launch(*arguments), source)
    Path("throttle").touch()
    values = [f"{index:0200}" for index in range(3000)]
    source.pipeline(["RPUSH", "list", value] for value in values)
    wait_until_received(source)
    job.signal(signal.SIGTERM).end(143)
    Path("throttle").unlink()
    wait_for_ack(launch(*arguments), source)
    delivered = [event["command"][2] for event in parse_events(read_consumer_log()) if "command" in event]
    assert list(dict.fromkeys(delivered)) == values and source.info("sync_full") == "1"


def test_ctrl_c_gives_the_consumer_eof(start, start_process):
    source = start("redis-7.0")
    argv = command("ret", "-s", source.uri, *EXEC_OPTIONS)
    process = start_process(argv, stderr=subprocess.PIPE, start_new_session=True)
    wait_until(lambda: b"snapshot_end" in read_consumer_log())
    # A terminal sends SIGINT to the whole foreground process group.
    os.killpg(process.pid, signal.SIGINT)
    stderr_text = process.communicate(timeout=60)[1].decode()
    assert process.returncode == 130 and "Traceback" not in stderr_text, stderr_text
    assert Path("eof").exists()
