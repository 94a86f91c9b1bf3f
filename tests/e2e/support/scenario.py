"""Draws the scenario of a model-based test from a seed."""

import random
import struct
from dataclasses import dataclass, field, replace

from . import rdb
from .model import Scope
from .servers import FEATURES, MATRIX

# Their slots belong to the three masters of a test cluster, in this order.
HASH_TAGS = ("b", "c", "a")
PREFIXES = ("user", "old", "tmp")
TYPES = ("string", "list", "set", "zset", "hash", "stream")
CLUSTER_VERSIONS = ("redis-6.2", "redis-7.0", "redis-8.8", "valkey-9.1")
# Clusters of this version have replicas.
FAILOVER_CLUSTER_VERSION = "redis-7.0"
# Expiry times are multiples of this, so that rounding hides clock errors but not a leftover deferral.
EXPIRY_STEP_MS = 100_000

STRING_BODY = b"\x00" + rdb.string("restored") + struct.pack("<H", 9)
STRING_PAYLOAD = STRING_BODY + rdb.crc64(STRING_BODY)

# In a template, a type's name stands for a key that usually has that type, and "any" for any key.
CREATE_TEMPLATES = {
    "string": "SET string $n",
    "list": "RPUSH list $n $n",
    "set": "SADD set $n $n",
    "zset": "ZADD zset $n a $n b",
    "hash": "HSET hash f $n g $n",
    "stream": "XADD stream * f $n",
}
TEMPLATE_GROUPS = [
    "SET any $n|SET string $n PXAT $time|SET string $n XX KEEPTTL|APPEND string $n|INCRBY string $n",
    "INCRBY string $n|INCRBYFLOAT string 0.5|SETRANGE string 1 $n|GETDEL string|GETEX string PERSIST",
    "MSET string $n any $n|MSETNX string $n string $n|BITOP OR string string string",
    "RPUSH list $n|LPOP list|LTRIM list 1 -1|LMOVE list list LEFT RIGHT|SORT list ALPHA STORE list",
    "SPOP set|SMOVE set set $n|SUNIONSTORE set set set|SINTERSTORE any set set",
    "ZINCRBY zset 0.25 a|ZPOPMIN zset|ZUNIONSTORE zset 2 zset set|ZRANGESTORE zset zset 0 0",
    "HINCRBY hash f $n|HINCRBYFLOAT hash g 0.5|HDEL hash f g",
    "XADD stream MAXLEN 3 * f $n|XGROUP CREATE stream g 0 MKSTREAM",
    "XREADGROUP GROUP g c COUNT 1 STREAMS stream >",
    "DEL any any|UNLINK any|RENAME any any|RENAMENX any any|COPY any any REPLACE",
    "RESTORE any 0 $payload REPLACE|PEXPIREAT any $time|PEXPIREAT any $time|PEXPIREAT any 1|PERSIST any",
    "EVAL $script 2 list string",
]
TEMPLATES = [*CREATE_TEMPLATES.values(), *"|".join(TEMPLATE_GROUPS).split("|")]
FIELD_TTL_TEMPLATES = ["HPEXPIREAT hash $time FIELDS 1 f", "HPERSIST hash FIELDS 1 f"]
MSETEX_TEMPLATE = "MSETEX 2 string $n string $n PXAT $time"
SCRIPT = "redis.call('rpush', KEYS[1], redis.call('incr', KEYS[2]))"


@dataclass
class Command:
    db: int
    arguments: list
    # The (db, name) pairs that it reads or writes.
    keys: list
    # Selects the shard of a cluster.
    hash_tag: str

    def __str__(self):
        return " ".join(map(str, self.arguments))


@dataclass
class Endpoint:
    version: str
    is_cluster: bool


@dataclass
class Scenario:
    seed: int
    tool: str
    source: Endpoint
    target: Endpoint
    scope: Scope
    mode: str = ""
    extra_options: list = field(default_factory=list)
    # Commands for the target, and for the source before the snapshot.
    target_commands: list = field(default_factory=list)
    source_commands: list = field(default_factory=list)
    kills_during_snapshot: bool = False
    # rmt loses its connection to the target after this many bytes.
    disconnect_after_bytes: int = 0
    # Each step is the name of a fault, or a list of commands: a transaction if there are several.
    steps: list = field(default_factory=list)

    def get_options(self):
        return [*self.scope.get_options(), *self.mode.split(), *self.extra_options]

    def __str__(self):
        def format_commands(commands):
            return " | ".join(f"[{command.db}{command.hash_tag}] {command}" for command in commands)

        return "\n".join(
            [
                f"seed {self.seed}: {self.tool} from {self.source} to {self.target}",
                f"kills_during_snapshot: {self.kills_during_snapshot}",
                f"disconnect_after_bytes: {self.disconnect_after_bytes}",
                f"target: {format_commands(self.target_commands)}",
                f"source: {format_commands(self.source_commands)}",
                *(f"  {step if isinstance(step, str) else format_commands(step)}" for step in self.steps),
            ]
        )


class ScenarioGenerator:
    """Expiry times begin at `base_time_ms`, a multiple of EXPIRY_STEP_MS; all else depends on `seed`."""

    def __init__(self, seed, base_time_ms):
        self._seed, self._base_time_ms = seed, base_time_ms
        self._random = random.Random(seed)

    def draw_scenario(self):
        choice = self._random.choice
        tool = choice(["rst"] * 5 + ["aof"] * 2 + ["ret"] * 2 + ["rmt"])
        source = self._draw_endpoint(0 if tool == "aof" else 0.15)
        # ret's events are replayed into a server of the source's version.
        target = Endpoint(source.version, False) if tool == "ret" else self._draw_endpoint(0.2)
        self._dbs = (0,) if source.is_cluster or self._draw_bool(0.3) else (0, 1, 2)
        scenario = self._scenario = Scenario(self._seed, tool, source, target, self._draw_scope(tool, target))
        self._draw_options()

        # These keep most scenarios free of a reason to stop, so that their whole result is checked.
        may_collide = scenario.scope.prefixes.get("old:") == "user:" or "*" in scenario.scope.db_map
        self._has_unique_names = may_collide and (tool == "ret" or self._draw_bool(0.7))
        self._joins_key_groups = self._draw_bool(0.25 if tool == "aof" else 0.8)
        self._has_database_commands = self._draw_bool(0.4)

        for _ in range(self._random.randrange(60)):
            scenario.source_commands += self._draw_new_key()
        scenario.steps = [self._draw_step() for _ in range(self._random.randrange(20, 120))]
        if tool != "ret":
            self._draw_preexisting_keys()
        self._draw_faults()
        return scenario

    def _draw_bool(self, probability):
        return self._random.random() < probability

    def _draw_endpoint(self, cluster_probability):
        is_cluster = self._draw_bool(cluster_probability)
        return Endpoint(self._random.choice(CLUSTER_VERSIONS if is_cluster else MATRIX), is_cluster)

    def _draw_scope(self, tool, target):
        scope, choice = Scope(), self._random.choice
        value_filter_probability = 0.05 if tool == "aof" else 0.15
        if self._draw_bool(0.25):
            scope.dbs = choice([(0,), (0, 1), (0, 2)])
        if self._draw_bool(value_filter_probability):
            scope.types = tuple(self._random.sample(TYPES, choice([1, 3])))
        # In ret, -i applies only to the snapshot.
        scope.drops_ttl_keys = tool != "ret" and self._draw_bool(value_filter_probability / 2)
        if self._draw_bool(0.25):
            scope.patterns = choice([("user:.*",), ("user:.*", "old:.*")])
        if self._draw_bool(0.2):
            scope.excluded_patterns = choice([("tmp:.*",), (".*:s.*",)])
        if self._draw_bool(0.1):
            scope.slots = range(8001)
        if self._draw_bool(0.35):
            scope.prefixes = choice([{"user:": "u:"}, {"": "copy:", "old:": "new:"}, {"old:": "user:"}])
        if target.is_cluster:
            if len(self._dbs) > 1 and scope.dbs != (0,):
                scope.db_map = {"*": 0}
        elif self._draw_bool(0.3):
            scope.db_map = choice([{0: 1, 1: 0}, {1: 5}, {"*": 0}])
        return scope

    def _draw_options(self):
        scenario, tool = self._scenario, self._scenario.tool
        self._templates = list(TEMPLATES)
        if scenario.source.version in ("redis-8.8", "valkey-9.1"):
            self._templates.append(MSETEX_TEMPLATE)
        if scenario.source.version in FEATURES["field TTLs"]:
            if scenario.target.version in FEATURES["field TTLs"]:
                self._templates += FIELD_TTL_TEMPLATES
            elif self._draw_bool(0.5):
                self._templates += FIELD_TTL_TEMPLATES
                scenario.extra_options.append("--allow-loss")
        if tool != "ret":
            modes = ["", "--skip-existing", "-r"] + ["--mirror"] * (tool == "rst")
            scenario.mode = self._random.choice(modes)
        if tool in ("rst", "rmt") and self._draw_bool(0.3):
            scenario.extra_options.append("--verify")
        if tool in ("rmt", "aof") and self._draw_bool(0.4):
            scenario.extra_options += ["--on-duplicate", self._random.choice(["first", "last"])]

    def _draw_command(self, template, db=None, hash_tag=None):
        choice = self._random.choice
        db = choice(self._dbs) if db is None else db
        command, prefix = Command(db, [], [], hash_tag or choice(HASH_TAGS)), choice(PREFIXES)
        constants = {"$payload": STRING_PAYLOAD, "$script": SCRIPT}
        for token in template.split():
            if token in (*TYPES, "any"):
                tag = command.hash_tag
                if self._joins_key_groups and command.keys:
                    prefix = choice(PREFIXES)
                    tag = tag if self._scenario.source.is_cluster else choice(HASH_TAGS)
                suffix = f":{prefix}{db}" * self._has_unique_names
                token = f"{prefix}:{choice(TYPES) if token == 'any' else token}{suffix}{{{tag}}}"
                command.keys.append((db, token))
            elif token == "$n":
                token = self._random.randrange(1, 6)
            elif token == "$time":
                token = self._base_time_ms + self._random.randrange(10) * EXPIRY_STEP_MS
            command.arguments.append(constants.get(token, token))
        return command

    def _draw_new_key(self, key=None):
        """Returns the commands that create `key`, or a random key, with a random type and TTL."""
        command = self._draw_command(CREATE_TEMPLATES[self._random.choice(TYPES)])
        if key:
            command.db, command.arguments[1], command.hash_tag = key[0], key[1], key[1][-2]
            command.keys = [key]
        expiry = ["PEXPIREAT", command.arguments[1], self._base_time_ms - EXPIRY_STEP_MS]
        return [command, replace(command, arguments=expiry)] if self._draw_bool(0.3) else [command]

    def _draw_step(self):
        choice, has_several_dbs = self._random.choice, len(self._dbs) > 1
        db, other_db = self._random.sample(self._dbs, 2) if has_several_dbs else (0, None)
        if self._has_database_commands and self._draw_bool(0.025):
            arguments = choice([["FLUSHALL"], ["FLUSHDB"]] + [["SWAPDB", db, other_db]] * 2 * has_several_dbs)
            return [Command(db, arguments, [], choice(HASH_TAGS))]
        may_join_dbs = has_several_dbs and self._joins_key_groups and not self._has_unique_names
        if may_join_dbs and self._draw_bool(0.06):
            template = choice([f"MOVE any {other_db}", f"COPY any any DB {other_db} REPLACE"])
            command = self._draw_command(template, db)
            command.keys = [command.keys[0], (other_db, command.keys[-1][1])]
            return [command]
        hash_tag = choice(HASH_TAGS) if self._scenario.source.is_cluster else None
        command_count = 3 if self._draw_bool(0.1) else 1
        return [self._draw_command(choice(self._templates), hash_tag=hash_tag) for _ in range(command_count)]

    def _draw_preexisting_keys(self):
        scenario, choice = self._scenario, self._random.choice
        dbs = (0,) if scenario.target.is_cluster else (0, 0, 1, 2, 5, 7)
        prefixes = (*PREFIXES, "u", "copy:user", "new", "other")
        key_count = choice([0, 8])
        keys = [(choice(dbs), f"{choice(prefixes)}:local{{{choice(HASH_TAGS)}}}") for _ in range(key_count)]
        if self._draw_bool(0.7 if scenario.mode else 0.3):
            source_keys = [key for step in scenario.steps for command in step for key in command.keys]
            for key in self._random.sample(source_keys, 6 if scenario.mode else 1):
                keys.append(scenario.scope.map_key(key) or key)
        for key in dict.fromkeys(keys):
            if key[0] in dbs:
                scenario.target_commands += self._draw_new_key(key)

    def _draw_faults(self):
        scenario, choice = self._scenario, self._random.choice
        if scenario.tool in ("rmt", "aof"):
            if not scenario.target.is_cluster and self._draw_bool(0.3):
                scenario.disconnect_after_bytes = self._random.randrange(1000, 6000)
            return
        scenario.kills_during_snapshot = scenario.tool == "rst" and self._draw_bool(0.15)
        sides = {"source": scenario.source, **({"target": scenario.target} if scenario.tool == "rst" else {})}
        names = ["SIGKILL", "SIGKILL", "SIGTERM", "catch up", *(f"disconnect {side}" for side in sides)]
        faults = [choice(names) for _ in range(self._random.randrange(5))]
        side = choice(list(sides))
        if sides[side].is_cluster:
            if sides[side].version == FAILOVER_CLUSTER_VERSION and self._draw_bool(0.5):
                faults.append(f"fail over {side}")
        elif self._draw_bool(0.1):
            faults.append(f"fail over {side}")
        for fault in faults:
            scenario.steps.insert(self._random.randrange(len(scenario.steps)), fault)
