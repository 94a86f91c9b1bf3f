"""Helpers for the tests of command streams: rst, ret and AOF replay."""

import binascii
import json
import re
import time
from pathlib import Path

from .cluster import Cluster
from .contents import contents_of
from .resp import as_bytes, encode
from .servers import wait_until

INTERNAL_KEY = re.compile(rb"rdbkit:sync:[0-9a-f]{16}:.*|rdbkit:sync:jobs|rdbkit:staging:\{.*", re.S)
REPORT_OPTIONS = ("--report", "report.json")
# Without pings, a source's replication offset changes only when the test writes.
NO_PINGS = {"repl_ping_replica_period": 3600}


def get_slot(key):
    """Returns the cluster slot of `key`."""
    key = as_bytes(key)
    hash_tag = re.match(rb"[^{]*\{([^}]+)\}", key)
    return binascii.crc_hqx(hash_tag[1] if hash_tag else key, 0) % 16384


def parse_commands(script):
    """Splits `script` into commands at "|", and into arguments at whitespace."""
    return [line.split() for line in script.split("|")]


def run_commands(server, script):
    """Runs `script` on a server or a cluster. A server's connection returns to database 0."""
    if isinstance(server, Cluster):
        return [server(*command) for command in parse_commands(script)]
    return server.pipeline([*parse_commands(script), ["SELECT", 0]])[:-1]


def write_aof(commands, path="log.aof"):
    """Writes `commands`, a script or a list of argument lists, as an AOF and returns `path`."""
    commands = parse_commands(commands) if isinstance(commands, str) else commands
    Path(path).write_bytes(b"".join(encode(*command) for command in commands))
    return path


def get_aof_path(server):
    return server.folder / ("appendonly.aof" if server.name == "redis-6.2" else "appendonlydir")


def get_contents(server):
    """Maps (db, name) to Key for a server or a cluster."""
    return server.contents() if isinstance(server, Cluster) else contents_of(server)


def get_user_contents(server):
    """Like `get_contents`, without the state of unfinished jobs."""
    return {name: key for name, key in get_contents(server).items() if not INTERNAL_KEY.fullmatch(name[1])}


def get_internal_keys(server):
    return [name for name in server("KEYS", "rdbkit:*") if INTERNAL_KEY.fullmatch(name)]


def read_report():
    return json.loads(Path("report.json").read_text())


def get_failure_kinds():
    return [failure["kind"] for failure in read_report()["failures"]]


def parse_events(output):
    """Parses the complete lines of ret's JSON output."""
    return [json.loads(line) for line in output.split(b"\n")[:-1]]


def wait_for_ack_or_exit(job, source):
    """Returns True once `job` has acknowledged all writes of the standalone `source`, False if it exits.

    Writes no key, so it works with any filter. `source` must have no other responsive replica.
    """

    def has_exited():
        return job.process.poll() is not None

    wait_until(lambda: has_exited() or "state=online" in source("INFO", "replication").decode())
    # Advances the offset past the snapshot's with a command that no tool forwards.
    source("PUBLISH", "__sentinel__:hello", "barrier")
    wait_until(lambda: has_exited() or source("WAIT", 1, 20) >= 1)
    return not has_exited()


def wait_for_ack(job, source):
    """Like `wait_for_ack_or_exit`, for a job that must keep running. Returns `job`."""
    assert wait_for_ack_or_exit(job, source), job.said
    return job


def wait_until_received(source):
    """Waits until the only replica of `source` has read the stream, without an acknowledgement."""

    def get_buffer_size():
        return int(re.search(rb" omem=(\d+)", source("CLIENT", "LIST", "TYPE", "replica"))[1])

    # The size includes the last block of the shared replication buffer, even after it was sent.
    wait_until(lambda: get_buffer_size() < 50_000)
    # The rest is in the socket buffers.
    time.sleep(0.5)


def start_replica(start, master, **options):
    replica = start(master.name, conf=f"replicaof 127.0.0.1 {master.port}", **options)
    wait_until(lambda: replica.info("master_link_status") == "up")
    # A diskless master starts the command stream only after the replica's first acknowledgement.
    master("PUBLISH", "__sentinel__:hello", "barrier")
    wait_for_replica(master, replica)
    return replica


def wait_for_replica(master, replica):
    offset = int(master.info("master_repl_offset"))
    wait_until(lambda: int(replica.info("master_repl_offset")) >= offset)


def make_library(name, result):
    """Returns the code of library `name`, whose only function returns `result`."""
    return f"#!lua name={name}\nredis.register_function('{name}', function() return '{result}' end)".encode()
