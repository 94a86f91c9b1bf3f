"""Predicts the target of a job from the manual's rules alone.

The source server is the oracle for what a command does: the model observes only which keys exist after
each command, and takes their final values from the source. It shares no code or table with rdbkit.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from .replication import get_slot

DATABASES = range(16)
ALL_SLOTS = range(16384)
# The failure kinds of a command that can be neither sent nor dropped.
INEXPRESSIBLE_KINDS = ("unsupported", "no_resume")


@dataclass(frozen=True)
class KeyInfo:
    type: str
    has_ttl: bool


@dataclass
class Scope:
    """The filters and mappings of a job. A key is a (db, name) pair."""

    dbs: tuple = ()
    types: tuple = ()
    patterns: tuple = ()
    excluded_patterns: tuple = ()
    slots: range = ALL_SLOTS
    drops_ttl_keys: bool = False
    prefixes: dict = field(default_factory=dict)
    db_map: dict = field(default_factory=dict)

    def get_options(self):
        lists = {
            "-d": self.dbs,
            "-t": self.types,
            "-k": self.patterns,
            "--exclude": self.excluded_patterns,
            "--slots": [f"{self.slots[0]}-{self.slots[-1]}"] * (self.slots != ALL_SLOTS),
            "--rename-prefix": [f"{old}={new}" for old, new in self.prefixes.items()],
            "--map-db": [f"{old}={new}" for old, new in self.db_map.items()],
        }
        options = [argument for name, values in lists.items() if values for argument in (name, *values)]
        return options + ["-i"] * self.drops_ttl_keys

    @property
    def filters_by_value(self):
        return bool(self.types) or self.drops_ttl_keys

    def map_db(self, db):
        """Returns the target's database, or None if `db` is excluded."""
        return None if self.dbs and db not in self.dbs else self.db_map.get(db, self.db_map.get("*", db))

    def is_merged(self, db):
        target_db = self.map_db(db)
        return target_db is not None and sum(self.map_db(other) == target_db for other in DATABASES) > 1

    def map_key(self, key):
        """Returns the target's key, or None if the database or the name of `key` is excluded."""
        db, name = key
        if self.map_db(db) is None or get_slot(name) not in self.slots:
            return None
        if self.patterns and not any(re.fullmatch(pattern, name) for pattern in self.patterns):
            return None
        if any(re.fullmatch(pattern, name) for pattern in self.excluded_patterns):
            return None
        prefix = max((old for old in self.prefixes if name.startswith(old)), key=len, default=None)
        return self.map_db(db), name if prefix is None else self.prefixes[prefix] + name[len(prefix) :]

    def accepts_value(self, info):
        return (not self.types or info.type in self.types) and not (self.drops_ttl_keys and info.has_ttl)

    def covers(self, target_key, info, source_dbs=DATABASES, source_slots=ALL_SLOTS):
        """Returns True if a key in `source_dbs` and `source_slots` could be copied to `target_key`."""
        name = target_key[1]
        names = [old + name[len(new) :] for old, new in self.prefixes.items() if name.startswith(new)]
        return self.accepts_value(info) and any(
            self.map_key((db, candidate)) == target_key and get_slot(candidate) in source_slots
            for db in source_dbs
            for candidate in (name, *names)
        )


class TargetModel:
    """Follows the source, and derives the legal outcomes of the job.

    `tool` is rmt, aof, rst or ret. `mode` is "", --skip-existing, -r or --mirror. `preexisting` maps the
    target's keys to KeyInfo.
    """

    def __init__(self, tool, scope, mode, preexisting, chooses_duplicates=False, is_cluster_target=False):
        self._tool, self._scope, self._mode, self._preexisting = tool, scope, mode, preexisting
        self._chooses_duplicates, self._is_cluster_target = chooses_duplicates, is_cluster_target
        self._replaces = mode in ("-r", "--mirror")
        self.source_keys = {}
        # Each target key that the job may write, with the source keys that map to it.
        self._origins = defaultdict(set)
        # Pre-existing keys that must be gone, and those for which that depends on timing.
        self._removed, self._maybe_removed = set(), set()
        self._has_started = False
        self._new_snapshot_count = 0
        self._multi_key_commands = []
        self._named_keys = defaultdict(set)
        # Maps each failure kind that the scenario justifies to the first cause.
        self.allowed_failures = {}
        self._required_failures = {}

    def take_snapshot(self):
        """Starts the job on the current `source_keys`."""
        self._has_started = True
        if self._mode == "--mirror":
            self._removed = self._find_covered_preexisting()
        self._record_keys(self.source_keys, is_certain=True)

    def apply_command(self, description, observed_keys):
        """`observed_keys` maps each key of a successful command to its KeyInfo afterwards, or to None."""
        for key, info in observed_keys.items():
            if info:
                self.source_keys[key] = info
            else:
                self.source_keys.pop(key, None)
        if not self._has_started:
            return
        # With -t or -i, the job copies keys some time after the command, and may miss a transient value.
        self._record_keys(observed_keys, is_certain=not self._scope.filters_by_value)
        if self._tool == "aof":
            self._check_aof_command(description, list(observed_keys))

    def apply_flush(self, db, slots):
        """Applies FLUSHDB of `db`, or FLUSHALL if `db` is None, on the shard that owns `slots`."""
        dbs = DATABASES if db is None else [db]
        self.source_keys = {
            key: info
            for key, info in self.source_keys.items()
            if key[0] not in dbs or get_slot(key[1]) not in slots
        }
        if not self._has_started:
            return
        is_merged = db is not None and self._scope.is_merged(db)
        if is_merged:
            self._allow_new_snapshot(f"FLUSHDB of merged database {db}")
        self._record_database_command("a flush", dbs, slots, is_certain=not is_merged)

    def apply_swapdb(self, first, second):
        swapped = {first: second, second: first}
        self.source_keys = {
            (swapped.get(db, db), name): info for (db, name), info in self.source_keys.items()
        }
        if not self._has_started:
            return
        covered_count = sum(self._scope.map_db(db) is not None for db in swapped)
        if covered_count == 1 or any(map(self._scope.is_merged, swapped)):
            self._allow_new_snapshot(f"SWAPDB {first} {second} of an excluded or merged database")
        self._record_database_command("SWAPDB", list(swapped), ALL_SLOTS, is_certain=False)
        self._record_keys(self.source_keys, is_certain=not self._scope.filters_by_value)

    def end_stream(self):
        self._record_keys(self.source_keys, is_certain=True)
        for description, keys in self._multi_key_commands:
            if self._chooses_duplicates and any(len(self._named_keys[key]) > 1 for key in keys):
                self._allow_inexpressible(f"{description} joins a duplicate name and other keys")

    def get_required_failures(self):
        """Returns the causes that rule out exit code 0."""
        # A new snapshot passes over the commands before it.
        return {} if self._new_snapshot_count and self._mode == "--mirror" else self._required_failures

    def predict_contents(self, source_contents, original_contents):
        """Maps target keys to their legal values after a complete run; None stands for a missing key."""
        copies = defaultdict(list)
        for key, value in source_contents.items():
            if target_key := self._map_covered_key(key):
                copies[target_key].append(value)
        if self._tool == "aof" and self._chooses_duplicates:
            for target_key, names in self._named_keys.items():
                if len(names) > len(copies.get(target_key, ())) > 0:
                    copies[target_key].append(None)
        expected = dict(copies)
        for key, original in original_contents.items():
            if not self._replaces:
                expected[key] = [original]
            elif key in self._removed:
                expected.setdefault(key, [None])
            elif key not in expected:
                expected[key] = [original] + [None] * (key in self._maybe_removed)
        return expected

    def get_modifiable_keys(self):
        """Returns the target keys that a failed job may have created, changed or deleted."""
        keys = set(self._origins) | self._removed | self._maybe_removed
        return keys if self._replaces else keys - set(self._preexisting)

    def _map_covered_key(self, key):
        info = self.source_keys.get(key)
        return self._scope.map_key(key) if info and self._scope.accepts_value(info) else None

    def _find_covered_preexisting(self, dbs=DATABASES, slots=ALL_SLOTS):
        return {key for key, info in self._preexisting.items() if self._scope.covers(key, info, dbs, slots)}

    def _allow_failure(self, kind, cause, is_required=False):
        self.allowed_failures.setdefault(kind, cause)
        if is_required:
            self._required_failures.setdefault(kind, cause)

    def _allow_inexpressible(self, cause):
        for kind in INEXPRESSIBLE_KINDS:
            self._allow_failure(kind, cause)

    def _allow_new_snapshot(self, cause):
        self._new_snapshot_count += 1
        if self._tool != "rst":
            self._allow_inexpressible(cause)
        elif self._mode != "--mirror" or self._new_snapshot_count >= 3:
            self._allow_failure("no_resume", cause)

    def _record_conflict(self, target_key, cause, is_certain):
        if self._replaces:
            (self._removed if is_certain else self._maybe_removed).add(target_key)
        elif not self._mode:
            self._allow_failure("exists", f"{cause} affects pre-existing key {target_key}", is_certain)

    def _record_keys(self, keys, is_certain):
        for key in keys:
            if not (target_key := self._map_covered_key(key)):
                continue
            origins = self._origins[target_key]
            origins.add(key)
            self._named_keys[target_key].add(key)
            if target_key in self._preexisting:
                self._record_conflict(target_key, f"source key {key}", is_certain)
            if len(origins) > 1 and not self._chooses_duplicates and self._tool != "ret":
                coexist = sum(self._map_covered_key(origin) is not None for origin in origins) > 1
                is_skipped = self._mode == "--skip-existing" and target_key in self._preexisting
                cause = f"{sorted(origins)} map to {target_key}"
                self._allow_failure("duplicate", cause, is_certain and coexist and not is_skipped)

    def _record_database_command(self, cause, dbs, slots, is_certain):
        for key in self._find_covered_preexisting(dbs, slots):
            self._record_conflict(key, cause, is_certain)
        if self._tool == "aof" and self._find_covered_preexisting():
            self._allow_failure("exists", f"{cause} in an AOF, and covered keys on the target")

    def _check_aof_command(self, description, keys):
        """An AOF has no source to copy keys from, so rmt judges a command by the names in it."""
        target_keys = [self._scope.map_key(key) for key in keys]
        kept_keys = [key for key in target_keys if key]
        for key, target_key in zip(keys, target_keys):
            if not target_key:
                continue
            self._named_keys[target_key].add(key)
            if len(self._named_keys[target_key]) > 1 and not self._chooses_duplicates:
                self._allow_failure("duplicate", f"{sorted(self._named_keys[target_key])} in one AOF")
            if target_key in self._preexisting:
                self._record_conflict(target_key, description, is_certain=False)
        if kept_keys and self._scope.filters_by_value:
            self._allow_inexpressible(f"{description} with -t or -i")
        if len(keys) < 2 or not kept_keys or description.split()[0] in ("DEL", "UNLINK", "MSET"):
            return
        self._multi_key_commands.append((description, kept_keys))
        if len(kept_keys) < len(keys):
            self._allow_inexpressible(f"{description} joins kept and dropped keys")
        if self._mode == "--skip-existing" and any(key in self._preexisting for key in kept_keys):
            self._allow_inexpressible(f"{description} joins a skipped key and other keys")
            self._allow_failure("exists", f"{description} joins a skipped key and other keys")
        if self._is_cluster_target and len({get_slot(name) for _, name in kept_keys}) > 1:
            self._allow_inexpressible(f"{description} joins several slots")
