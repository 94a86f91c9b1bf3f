"""Dumps from other servers and projects, and redis-rdb-cli's own outputs."""

import csv
import io
import json
import re

import pytest

from support.contents import contents_in, contents_of, libraries_of, without_counters
from support.resp import commands_in
from support.tools import FORMATS, command, corpus, corpus_names, failure, rct, strict_json

GOLDEN = ["plain", "text", "rdb9", "rdb12"]
ESCAPES = ["raw", "redis", "json"]


def is_exact(name, format, escape):
    if name == "plain" or format in ("count", "diff"):
        return True
    if format in ("json", "jsonl"):
        return name == "text" and escape == "json"
    if escape == "redis":
        return (name, format) != ("rdb12", "keyval")
    return name == "text" and escape == "json"


def both(name, format, escape):
    folder = corpus(f"rct-golden/{name}")
    return rct(format, folder / "input.rdb", "-e", escape), (folder / f"{format}.{escape}.out").read_bytes()


@pytest.mark.parametrize(
    "name, format, escape",
    [
        (name, format, escape)
        for name in GOLDEN
        for format in ("json", "jsonl", "key", "keyval", "count", "diff")
        for escape in ESCAPES
        if is_exact(name, format, escape)
    ],
)
def test_text_equals_the_originals(name, format, escape):
    ours, original = both(name, format, escape)
    assert ours == original


@pytest.mark.parametrize("format", ["dump", "resp"])
@pytest.mark.parametrize("name", GOLDEN)
def test_commands_equal_the_originals_but_for_frozen_ttls(name, format):
    ours, original = both(name, format, "raw")
    for mine, theirs in zip(commands_in(ours), commands_in(original), strict=True):
        if theirs[0] == b"restore" and theirs[2] != b"0":
            assert mine.pop() == b"absttl" and int(mine[2]) >= 4_102_444_800_000
            mine[2] = theirs[2]
        assert mine == theirs


@pytest.mark.parametrize("name", GOLDEN)
def test_mem_equals_the_original_but_for_sizes(name):
    ours, original = (list(csv.reader(io.StringIO(text.decode()))) for text in both(name, "mem", "redis"))
    for mine, theirs in zip(ours, original, strict=True):
        mine[3] = theirs[3]
        if mine[1] == "stream":
            mine[5] = theirs[5]
        assert mine == theirs


def test_a_listpack_set_stays_on_one_line():
    ours, original = both("rdb12", "keyval", "redis")
    assert ours == original.replace(b'"b"\n"c"', b'"b","c"')


def listed(path):
    """The key count and the "Loads on" cell of the corpus's own table."""
    if path.startswith("servers/"):
        facts = json.loads(corpus(path).with_suffix(".facts.json").read_text())
        return facts["keys"], facts["server"].rsplit(".", 1)[0]
    table = corpus("public/README.md").read_text()
    cells = re.search(rf"^\| {re.escape(path.removeprefix('public/'))} .*", table, re.M)[0].split("|")
    loads_on = cells[6].strip()
    server = {"7.0 only": "redis-7.0", "none": None}.get(loads_on.split(" (")[0], "redis-7.4")
    return int(cells[3].split()[0]), server


TYPE_6 = "public/redis-replicator/module.rdb"


@pytest.mark.parametrize("path", [name for name in corpus_names("[ps]*/**/*.rdb") if name != TYPE_6])
def test_every_file_agrees_with_a_real_server(path, start):
    dump = corpus(path)
    key_count, server = listed(path)
    items = strict_json(rct("json", dump))
    assert len(items) == key_count
    for format in FORMATS:
        assert rct(format, "-", input=dump.read_bytes()) == rct(format, dump)
    if server is None:
        return

    loaded = start(server, dump)
    assert without_counters(contents_in(items)) == without_counters(contents_of(loaded))
    for format in ("dump", "resp"):
        rebuilt = start(server)
        rebuilt.load(command("rct", "-f", format, "-s", dump))
        assert contents_of(rebuilt) == contents_of(loaded)
        assert libraries_of(rebuilt) == libraries_of(loaded)


def test_a_type_6_module_value_is_refused_by_name():
    message = failure("rct", "-f", "count", "-s", corpus(TYPE_6))
    assert re.search(r'offset \d+: db 0, key ".+": the value of module hellotype has type 6', message)


@pytest.mark.parametrize("name", ["hdt3213-rdb/stream_listpacks_1", "redis-replicator/listpack-bug"])
def test_a_wrong_stream_length_is_counted_again_for_a_server_that_checks_it(name, start):
    dump = corpus(f"public/{name}.rdb")
    target = start("redis-8.8")
    target.load(command("rct", "-f", "dump", "-s", dump, "--for", "redis-8.8"))
    for (db, key), content in contents_of(target).items():
        if content.type == "stream":
            target("SELECT", db)
            assert target("XLEN", key) == len(content.value["entries"])
