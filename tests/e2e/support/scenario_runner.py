"""Runs a scenario against real servers, and reports each source command to the model."""

import itertools
import random
import shlex
import signal
import time
from pathlib import Path

from .cluster import RANGES, Cluster
from .model import ALL_SLOTS, KeyInfo, TargetModel
from .relay import Relay
from .replication import (
    NO_PINGS,
    REPORT_OPTIONS,
    get_aof_path,
    get_contents,
    get_slot,
    parse_events,
    start_replica,
    wait_for_replica,
)
from .resp import ReplyError
from .scenario import FAILOVER_CLUSTER_VERSION, HASH_TAGS, Command
from .servers import Server, wait_until
from .tools import json_bytes

SERVER_OPTIONS = {**NO_PINGS, "repl_timeout": 7200, "appendfsync": "no"}


def get_masters(server):
    return server.masters if isinstance(server, Cluster) else [server]


def get_master(server, hash_tag):
    return server.masters[HASH_TAGS.index(hash_tag)] if isinstance(server, Cluster) else server


class ServerPool:
    """Servers and clusters that are reused between seeds, since starting a cluster takes seconds."""

    def __init__(self, tmp_path_factory):
        self._tmp_path_factory = tmp_path_factory
        self._servers, self._endpoints = [], {}

    def acquire(self, role, endpoint):
        """Returns an empty server or cluster for `role`."""
        key = role, endpoint.version, endpoint.is_cluster
        if key not in self._endpoints:
            if endpoint.is_cluster:
                has_replicas = endpoint.version == FAILOVER_CLUSTER_VERSION
                self._endpoints[key] = Cluster(self._start_server, endpoint.version, has_replicas)
            else:
                self._endpoints[key] = self._start_server(endpoint.version)
        for master in get_masters(self._endpoints[key]):
            master.pipeline([["CONFIG", "SET", "appendonly", "no"], ["SELECT", 0], ["FLUSHALL"]])
        return self._endpoints[key]

    def close(self):
        for server in self._servers:
            server.stop()

    def _start_server(self, name, **options):
        directory = self._tmp_path_factory.mktemp("server")
        self._servers.append(Server(name, directory, options={**SERVER_OPTIONS, **options}))
        self._servers[-1].start()
        return self._servers[-1]


class SingleCutRelay(Relay):
    """Applies `cut_every` only once."""

    def cut(self, ends=None):
        if not ends or not self.cuts:
            super().cut(ends)


class ScenarioRunner:
    """`start` and `launch` are the fixtures of those names; `exit_stack` owns the relays."""

    def __init__(self, scenario, pool, start, launch, exit_stack):
        self._scenario, self._start, self._launch, self._exit_stack = scenario, start, launch, exit_stack
        self._random = random.Random(scenario.seed)
        self._servers = {side: pool.acquire(side, getattr(scenario, side)) for side in ("source", "target")}
        self._uris = {side: server.uri for side, server in self._servers.items()}
        self._standbys, self._relays = {}, {}
        self._events, self._event_path, self._run_numbers = [], None, itertools.count()
        self.job = None

        for command in scenario.target_commands:
            master = get_master(self.target, command.hash_tag)
            master.pipeline([["SELECT", command.db], command.arguments, ["SELECT", 0]])
        self.original_contents = get_contents(self.target)
        preexisting = {
            (db, name.decode()): KeyInfo(key.type, key.expiry is not None)
            for (db, name), key in self.original_contents.items()
        }
        chooses_duplicates = "--on-duplicate" in scenario.extra_options
        self.model = TargetModel(
            scenario.tool,
            scenario.scope,
            scenario.mode,
            preexisting,
            chooses_duplicates,
            scenario.target.is_cluster,
        )

    @property
    def source(self):
        return self._servers["source"]

    @property
    def target(self):
        return self._servers["target"]

    def run(self):
        """Returns the job's exit code; 0 for a ret job that has delivered every command."""
        for command in self._scenario.source_commands:
            self._execute([command])
        exit_code = self._run_rmt() if self._scenario.tool in ("rmt", "aof") else self._run_stream()
        self.model.end_stream()
        return exit_code

    def _launch_job(self):
        tool = {"aof": "rmt"}.get(self._scenario.tool, self._scenario.tool)
        arguments = ["-s", self._uris["source"], *self._scenario.get_options()]
        if tool == "ret":
            # A file for each run, since the consumer of a killed run may still be writing.
            self._event_path = Path(f"events-{next(self._run_numbers)}.jsonl")
            self._event_path.touch()
            arguments += ["-n", "exec", "-c", f"tee {self._event_path}", "-p", "dump"]
            arguments += ["--from", self._events[-1]["position"]] if self._events else []
        else:
            arguments += ["-m", self._uris["target"]]
        arguments += ["--spool-dir", ".", "--set", "retry_interval=50", *REPORT_OPTIONS]
        print("$", shlex.join(map(str, [tool, *arguments])))
        self.job = self._launch(tool, *arguments)

    def _has_exited(self):
        return self.job.process.poll() is not None

    def _execute(self, commands):
        """Runs `commands` on the source, as a transaction if there are several."""
        requests = []
        for command in commands:
            requests += [["SELECT", command.db], command.arguments]
            for db, name in command.keys:
                requests += [["SELECT", db], ["TYPE", name], ["PTTL", name]]
        requests.append(["SELECT", 0])
        master = get_master(self.source, commands[0].hash_tag)
        if len(commands) > 1:
            replies = iter(master.pipeline([["MULTI"], *requests, ["EXEC"]])[-1])
        else:
            replies = iter(master.pipeline(requests, check=False))
        for command in commands:
            _, reply = next(replies), next(replies)
            observed_keys = {}
            for key in command.keys:
                _, type_name, ttl_ms = next(replies), next(replies).decode(), next(replies)
                observed_keys[key] = None if type_name == "none" else KeyInfo(type_name, ttl_ms >= 0)
            self._update_model(command, reply, observed_keys)

    def _update_model(self, command, reply, observed_keys):
        name = command.arguments[0]
        if name in ("FLUSHALL", "FLUSHDB"):
            is_cluster = self._scenario.source.is_cluster
            slots = RANGES[HASH_TAGS.index(command.hash_tag)] if is_cluster else ALL_SLOTS
            self.model.apply_flush(command.db if name == "FLUSHDB" else None, slots)
        elif name == "SWAPDB":
            self.model.apply_swapdb(*command.arguments[1:])
        # A script can write before it fails.
        elif name == "EVAL" or not isinstance(reply, ReplyError):
            self.model.apply_command(str(command), observed_keys)

    def _run_rmt(self):
        scenario = self._scenario
        if scenario.tool == "aof":
            self.source("CONFIG", "SET", "appendonly", "yes")
            wait_until(lambda: self.source.info("aof_rewrite_scheduled") == "0")
            wait_until(lambda: self.source.info("aof_rewrite_in_progress") == "0")
            self._uris["source"] = get_aof_path(self.source)
            self.model.take_snapshot()
        for step in scenario.steps:
            self._execute(step)
        if scenario.tool == "rmt":
            self.model.take_snapshot()
        if scenario.disconnect_after_bytes:
            relay = SingleCutRelay(self.target, cut_every=scenario.disconnect_after_bytes)
            self._uris["target"] = self._exit_stack.enter_context(relay).uri
        self._launch_job()
        exit_code = self.job.process.wait(90)
        if scenario.disconnect_after_bytes and relay.cuts:
            # rmt retries only after its checks, and the test asserts that it has written nothing.
            self.model.allowed_failures["link"] = "the connection was lost before the first write"
        return exit_code

    def _run_stream(self):
        scenario = self._scenario
        for side, server in self._servers.items():
            if f"fail over {side}" in scenario.steps and not isinstance(server, Cluster):
                self._standbys[side] = start_replica(self._start, server, **SERVER_OPTIONS)
                self._relays[side] = self._exit_stack.enter_context(Relay(server))
                self._uris[side] = self._relays[side].uri
        self.model.take_snapshot()
        self._launch_job()
        if scenario.kills_during_snapshot:
            time.sleep(self._random.random() * 0.1)
            self._restart_job(signal.SIGKILL)
        self._wait_for_job()
        if scenario.tool == "ret":
            # tee confirms an event before it writes its file.
            wait_until(lambda: self._has_exited() or b"snapshot_end" in self._event_path.read_bytes())
        if "target" in self._standbys:
            # The standby misses the whole stream, so a failover loses confirmed writes.
            wait_for_replica(self.target, self._standbys["target"])
            self._standbys["target"]("REPLICAOF", "NO", "ONE")
        for step in scenario.steps:
            if self._has_exited():
                break
            if isinstance(step, str):
                self._inject_fault(step)
            else:
                self._execute(step)
        self._wait_for_job()
        exit_code = self.job.signal(signal.SIGINT).process.wait(90)
        if scenario.tool == "ret":
            self._replay_events(self._read_events())
            return 0 if exit_code == 130 else exit_code
        return exit_code

    def _wait_for_job(self):
        """Waits until the job has exited, or has acknowledged a new write on every shard."""
        has_replica = "source" in self._standbys or bool(getattr(self.source, "replicas", None))
        replica_count = 1 + has_replica
        for master, hash_tag in zip(get_masters(self.source), HASH_TAGS):
            wait_until(
                lambda: self._has_exited()
                or master("INFO", "replication").count(b"state=online") >= replica_count
            )
        for master, hash_tag in zip(get_masters(self.source), HASH_TAGS):
            name = f"barrier{{{hash_tag}}}"
            for arguments in (["SET", name, 1], ["DEL", name]):
                self._execute([Command(0, arguments, [(0, name)], hash_tag)])
            wait_until(lambda: self._has_exited() or master("WAIT", replica_count, 20) >= replica_count)

    def _inject_fault(self, fault):
        side = fault.split()[-1]
        if fault.startswith("SIG"):
            self._restart_job(signal.Signals[fault])
        elif fault == "catch up":
            self._wait_for_job()
        elif fault.startswith("disconnect"):
            master = self._random.choice(get_masters(self._servers[side]))
            master("CLIENT", "KILL", "TYPE", "normal")
            if side == "source":
                master("CLIENT", "KILL", "TYPE", "replica")
        elif isinstance(self._servers[side], Cluster):
            self._fail_over_shard(self._servers[side], self._random.randrange(3))
        else:
            standby = self._standbys.pop(side)
            if side == "source":
                wait_for_replica(self.source, standby)
                standby("REPLICAOF", "NO", "ONE")
            self._servers[side] = self._relays[side].server = standby
            self._relays[side].cut()

    def _fail_over_shard(self, cluster, index):
        old_master, new_master = cluster.masters[index], cluster.replicas[index]
        wait_until(lambda: new_master.info("master_link_status") == "up")
        wait_for_replica(old_master, new_master)
        new_master("CLUSTER", "FAILOVER", "TAKEOVER")
        cluster.masters[index], cluster.replicas[index] = new_master, old_master
        wait_until(lambda: old_master.info("master_link_status") == "up")
        wait_until(lambda: cluster.owner(RANGES[index][0]) is new_master)

    def _restart_job(self, signal_number):
        # A job that was started a moment ago may not have its signal handlers yet.
        if self.job.signal(signal_number).process.wait(90) not in (-signal_number, 128 + signal_number):
            return
        if self._scenario.tool == "ret":
            events = self._read_events()
            positions = [event["position"] for event in events]
            # The events that repeat the last position belong to an incomplete transaction.
            self._events = events[: positions.index(positions[-1]) + 1]
        self._launch_job()

    def _read_events(self):
        return self._events + parse_events(self._event_path.read_bytes())

    def _replay_events(self, events):
        """Acts as ret's consumer: applies `events` to the empty target."""
        for event in events:
            if event["event"] == "key":
                name, payload = json_bytes(event["key"]), json_bytes(event["payload"])
                arguments = ["RESTORE", name, event.get("expiry", 0), payload, "ABSTTL", "REPLACE"]
            elif event["event"] != "command" or event["command"][0].upper() in ("MULTI", "EXEC"):
                continue
            elif "slots" in event:
                self._delete_slots(event["slots"])
                continue
            else:
                arguments = list(map(json_bytes, event["command"]))
            reply = self.target.pipeline([["SELECT", event["db"]], arguments, ["SELECT", 0]], check=False)[1]
            if isinstance(reply, ReplyError):
                print(f"the consumer cannot apply {event}: {reply}")

    def _delete_slots(self, slot_ranges):
        for db, name in get_contents(self.target):
            if any(first <= get_slot(name) <= last for first, last in slot_ranges):
                self.target.pipeline([["SELECT", db], ["DEL", name], ["SELECT", 0]])
