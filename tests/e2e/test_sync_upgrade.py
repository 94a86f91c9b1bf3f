"""A job that rdbkit 1.0.0 left unfinished resumes without a new snapshot."""

import json
import signal
import socket
from pathlib import Path
from string import Template

import pytest

from support.cluster import Cluster
from support.contents import Key, contents_of
from support.replication import NO_PINGS, get_contents, parse_events, run_commands, wait_for_ack
from support.resp import encode
from support.servers import wait_until
from support.tools import DATA
from support.traffic import now_ms

FIXTURE_DIRECTORY = DATA / "state-1.0.0"


def create_backlog(source):
    """Takes the full sync that the old job took. Returns the replication id."""
    with socket.create_connection(("127.0.0.1", source.port)) as connection:
        connection.sendall(encode("PSYNC", "?", -1))
        wait_until(lambda: "state=online" in source.info("slave0"))
    wait_until(lambda: source.info("connected_slaves") == "0")
    return source.info("master_replid")


def restore_job(fixture_name, source, target):
    """Recreates both sides of the stored job, and returns its options."""
    template = Template((FIXTURE_DIRECTORY / f"{fixture_name}.json").read_text())
    fixture = json.loads(template.template)
    run_commands(source, fixture["source_snapshot"])
    values = {"replid": create_backlog(source), "time_ms": now_ms()}
    for command_count, line in enumerate(fixture["source_stream"], 1):
        run_commands(source, line)
        values[f"offset_{command_count}"] = source.info("master_repl_offset")
    for name, key in json.loads(template.substitute(values))["target_keys"].items():
        if "members" in key:
            target("SADD", name, *key["members"])
        else:
            target("SET", name, encode(*key["fields"]) if "fields" in key else key["string"])
        if "expire_at_ms" in key:
            target("PEXPIREAT", name, key["expire_at_ms"])
    return fixture["options"]


def get_expected_contents(source, *preexisting_names):
    return {**contents_of(source), **{(0, name): Key("string", b"old") for name in preexisting_names}}


@pytest.fixture(params=["server", "cluster"])
def topology(request):
    return request.param


@pytest.fixture
def source(start):
    return start("redis-7.0", **NO_PINGS)


@pytest.fixture
def target(topology, start):
    return Cluster(start) if topology == "cluster" else start("redis-7.0")


def test_rst_resumes_with_its_dirty_and_skipped_keys(topology, source, target, rst):
    options = restore_job(f"{topology}-kept", source, target)
    run_commands(source, "APPEND both !|INCR counter")
    wait_for_ack(rst(source, target, *options), source).kill()
    # The second run reads the state that the first one has written.
    run_commands(source, "SET local new|INCR counter")
    wait_for_ack(rst(source, target, *options), source).finish()
    assert get_contents(target) == get_expected_contents(source, b"both", b"local")
    assert source.info("sync_full") == "1"


def test_rst_resumes_and_still_protects_the_preexisting_keys(topology, source, target, rst):
    options = restore_job(f"{topology}-own", source, target)
    job = wait_for_ack(rst(source, target, *options), source)
    source("SET", "local", "new")
    assert 'key "local"' in job.end(1) and target("GET", "local") == b"old"
    wait_for_ack(rst(source, target, *options, "-r"), source).finish()
    assert get_contents(target) == get_expected_contents(source)
    assert source.info("sync_full") == "1"


def test_ret_resumes_from_a_checkpoint_of_version_1(source, launch):
    replid = create_backlog(source)
    source.pipeline([["SELECT", 3], ["INCR", "delivered"]])
    template = Template((FIXTURE_DIRECTORY / "ret.checkpoint").read_text())
    offset = source.info("master_repl_offset")
    Path("checkpoint").write_text(template.substitute(replid=replid, offset=offset))
    options = ["-k", ".*", "--checkpoint", "checkpoint", "-n", "exec"]
    for name in ("first", "second"):
        source("INCR", name)
        job = launch("ret", "-s", source.uri, *options, "-c", f"tee {name}")
        wait_for_ack(job, source).signal(signal.SIGTERM).end(143)
        events = parse_events(Path(name).read_bytes())
        assert [(event["db"], event["command"]) for event in events] == [(3, ["INCR", name])]
    assert source.info("sync_full") == "1"
