"""Random combinations of tools, servers, options, commands and faults, checked against a model.

RDBKIT_MODEL_SEEDS selects the seeds, such as 1-1000 or 17.
"""

import contextlib
import os

import pytest

from support.contents import Around, Key, without_counters
from support.model import KeyInfo
from support.replication import INTERNAL_KEY, get_contents, read_report
from support.scenario import EXPIRY_STEP_MS, ScenarioGenerator
from support.scenario_runner import ScenarioRunner, ServerPool
from support.traffic import now_ms, without_times

SEED_BOUNDS = [int(bound) for bound in os.environ.get("RDBKIT_MODEL_SEEDS", "1-24").split("-")]
# Redis 6.2 reports only the remaining time, so its expiry times vary with the load of the machine.
EXPIRY_RESOLUTION_MS = 20_000


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with contextlib.closing(ServerPool(tmp_path_factory)) as server_pool:
        yield server_pool


def normalize_contents(contents, keeps_field_ttls=True):
    """Removes what legitimately differs between servers, and decodes the names."""
    normalized = {}
    for (db, name), key in without_times(without_counters(contents)).items():
        expiry, value = key.expiry, key.value
        if isinstance(expiry, Around):
            expiry = expiry.low
        if expiry:
            expiry = round(expiry / EXPIRY_RESOLUTION_MS) * EXPIRY_RESOLUTION_MS
        if key.type == "hash" and not keeps_field_ttls:
            value = {field: (field_value, 0) for field, (field_value, _) in value.items()}
        for group in value["groups"] if key.type == "stream" else []:
            # Some servers do not replicate a consumer that has read nothing.
            group["consumers"] = None
        normalized[db, name.decode()] = Key(key.type, value, expiry)
    return normalized


def assert_contents(actual, expected):
    """`expected` maps keys to their legal values; None stands for a missing key."""
    differences = [
        f"{key}: found {actual.get(key)}, expected one of {expected.get(key, [None])}"
        for key in sorted({*actual, *expected})
        if actual.get(key) not in expected.get(key, [None])
    ]
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("seed", range(SEED_BOUNDS[0], SEED_BOUNDS[-1] + 1))
def test_the_target_matches_the_model(seed, pool, start, launch):
    base_time_ms = (now_ms() + 3_600_000) // EXPIRY_STEP_MS * EXPIRY_STEP_MS
    scenario = ScenarioGenerator(seed, base_time_ms).draw_scenario()
    # pytest shows this output, and the runner's command lines, if the test fails.
    print(scenario)
    with contextlib.ExitStack() as exit_stack:
        runner = ScenarioRunner(scenario, pool, start, launch, exit_stack)
        try:
            exit_code = runner.run()
        finally:
            print(runner.job and runner.job.said)
    model = runner.model
    print(f"exit code {exit_code}; allowed failures: {model.allowed_failures}")

    source = normalize_contents(get_contents(runner.source), "--allow-loss" not in scenario.extra_options)
    original = normalize_contents(runner.original_contents)
    actual = normalize_contents(get_contents(runner.target))
    observed_keys = {name: KeyInfo(key.type, key.expiry is not None) for name, key in source.items()}
    assert model.source_keys == observed_keys, "the model has missed a change on the source"

    assert exit_code in (0, 1)
    if exit_code == 0:
        assert not model.get_required_failures()
        assert_contents(actual, model.predict_contents(source, original))
        return

    failure = read_report()["failures"][0]
    assert failure["kind"] in model.allowed_failures, failure
    if scenario.tool == "rmt" and failure["kind"] == "exists":
        # rmt writes all other keys before it fails.
        assert_contents(actual, model.predict_contents(source, original))
        return
    stops_before_writing = scenario.tool in ("rmt", "aof") and failure["kind"] != "exists"
    modifiable_keys = set() if stops_before_writing else model.get_modifiable_keys()
    ignored_keys = modifiable_keys | {key for key in actual if INTERNAL_KEY.fullmatch(key[1].encode())}
    assert_contents(
        {key: value for key, value in actual.items() if key not in ignored_keys},
        {key: [value] for key, value in original.items() if key not in ignored_keys},
    )
