"""rft's Redis commands, expressions and command line."""

import hashlib

import pytest

from support.records import commands, hashes, members, rft, save
from support.tools import command, failure, run

RECORD = (
    '{"id":7,"name":"Zoë","n":1.50,"t":"98","tags":["a","b"],"geo":{"x":1,"y":2},"nil":null,'
    '"Old Name":"o","at":"2024-03-01T12:00:00.5+0100"}'
)
SMALL = '{"id":7,"v":"a<","n":2,"nil":null,"tags":["x",1]}'


@pytest.mark.parametrize(
    "words, expected",
    [
        ("hmset -p u -k id v -s _ -r --exclude tags", ["HSET u_7_a< n 2"]),
        ("hset --key id --include v tags[1]", ["HSET 7 v a< tags[1] 1"]),
        ("hset -p h --field v --value n", ["HSET h a< 2"]),
        ("hset -p h --field v --value nil --ignore-missing", []),
        ("hset -p h --replace --include id", ["MULTI", "DEL h", "HSET h id 7", "EXEC"]),
        ("set -p set", ['SET set {"id":7,"v":"a<","n":2,"tags":["x",1]}']),
        ("set -k id -r --root r --exclude tags", ['SET 7 {"r":{"v":"a<","n":2}}']),
        (
            "set -p s --format xml --root r",
            ["SET s <r><id>7</id><v>a&lt;</v><n>2</n><tags>x</tags><tags>1</tags></r>"],
        ),
        ("set -p s --format raw --field v set -p t --value tags", ["SET s a<", 'SET t ["x",1]']),
        ("json.set -p j --path v --include id nil", ['JSON.SET j a< {"id":7,"nil":null}']),
        ("sadd -p s --member-space m --members id n", ["SADD s m:7:2"]),
        ("lpush -p l -m tags rpush -p r --member tags[0]", ["LPUSH l x 1", "RPUSH r x"]),
        (
            "zadd -p z -m id --score n zadd -p z -m id zadd -p z -m id --score nil --score-default -3",
            ["ZADD z 2 7", "ZADD z 1 7", "ZADD z -3 7"],
        ),
        ("geoadd -p g -m v --lon id --lat n", ["GEOADD g 7 2 a<"]),
        ("xadd -p x --maxlen 5 --trim --include id", ["XADD x MAXLEN ~ 5 * id 7"]),
        (
            "expire -k id expire -k id --ttl 5 expire -k id --ttl n expire -k id --ttl 0",
            ["PEXPIRE 7 60000", "PEXPIRE 7 5", "PEXPIRE 7 2"],
        ),
        (
            "expire -k id --ttl-field n --abs expire -k id --ttl nil --ttl-default 9",
            ["PEXPIREAT 7 2", "PEXPIRE 7 9000"],
        ),
        ("del -k id -r hset -k id --include id noop", ["DEL 7", "HSET 7 id 7"]),
        (
            "ts.add -p t --value n --timestamp id --on-duplicate sum --retention 9 --labels a=v b=nil",
            ["TS.ADD t 7 2 RETENTION 9 ON_DUPLICATE SUM LABELS a a<"],
        ),
        ("ts.add -p t --value n", ["TS.ADD t * 2 ON_DUPLICATE LAST"]),
        ("ft.sugadd -p s --field v --score n --payload id --increment", ["FT.SUGADD s a< 2 INCR PAYLOAD 7"]),
        ("-n 3 --multi-exec del -k id del -k n", ["SELECT 3", "MULTI", "DEL 7", "DEL 2", "EXEC"]),
    ],
)
def test_commands(words, expected):
    assert commands("file-import", save("a.jsonl", SMALL), *words.split()) == expected


def evaluate(*options):
    return commands(
        "file-import", save("a.jsonl", RECORD), *options, "set", "-p", "k", "--value", "r", "--ignore-missing"
    )


@pytest.mark.parametrize(
    "expression, result",
    [
        ("'it''s'", "it's"),
        ("n", "1.50"),
        ("geo", '{"x":1,"y":2}'),
        ("geo.y + tags[1] + geo['x']", "2b1"),
        ("null", None),
        ("absent?.trim()", None),
        ("remove('Old Name') + ['Old Name']", "oo"),
        ("name.concat(id).toUpperCase()", "ZOË7"),
        ("name.substring(1, 3).replace('o', '00') + name.length() + tags.size()", "00ë32"),
        ("nil ?: absent ?: 10", "10"),
        ("nil != null ? 1 : id > 5 and !(name eq 'x') or false ? 2 : 3", "2"),
        ("(t-32)*5/9", "36"),
        ("-id % 4 + 2^3 * n", "9.0"),
        ("n * 10000000", "1.5E7"),
        ("t + 1", "981"),
        ("#number.parse('1,234.5') + 1", "1235.5"),
        ("t >= 100 || t < '100'", "false"),
        ("t matches '\\d' or name matches 'Z.+'", "true"),
        ("#geo(geo.x, '2,5')", "1,2.5"),
        ("#index", "0"),
        ("#date.parse(at).getTime()", "1709290800500"),
    ],
)
def test_expressions(expression, result):
    assert evaluate("--process", f"r={expression}") == ([f"SET k {result}"] if result else [])


def test_steps_run_in_order():
    steps = [
        "--filter",
        "b=='y'",
        "--regex",
        "a=(?<b>.)(?<c>z)?$",
        "--proc",
        "a=remove('v')+'y'",
        "n=null",
        "tags=null",
    ]
    assert commands("file-import", save("a.jsonl", SMALL), *steps, "hset", "-p", "h") == [
        "HSET h id 7 a a<y b y"
    ]
    assert evaluate(
        "--date", "MM/dd/yyyy hh:mm:ss a", "--proc", "r=#date.parse('1/2/1970 01:00:00 PM').time"
    ) == ["SET k 133200000"]


def test_counters_go_on_through_threads_and_files():
    save("a.csv", "v\n" + "x\n" * 100_000)
    words = ["file-import", "a.csv", "a.csv", "--header", "--threads", 4]
    assert commands(*words, "--proc", "i=#index", "del", "-k", "i") == [f"DEL {n}" for n in range(200_000)]
    assert commands(*words, "--var", "n=5", "--proc", "i=#n++", "del", "-k", "i") == [
        f"DEL {n}" for n in range(5, 200_005)
    ]


@pytest.mark.parametrize(
    "expression, code, cause",
    [
        ("#redis.hget('a','b')", 2, "#redis is one of RIOT's Java objects"),
        ("#faker.name", 2, "#faker"),
        ("T(java.lang.Math).PI", 2, "T(...)"),
        ("new java.util.Date()", 2, "new makes a Java object"),
        ("name='x'", 2, "write =="),
        ("name.split(',')", 2, "the method split is unknown"),
        ("(" * 99, 2, "deeper than the limit"),
        ("1 +", 2, "at character 4"),
        ("id / 0", 1, "line 1: 7 is divided by 0"),
        ("9223372036854775807 + id", 1, "does not fit"),
        ("name * 2", 1, '"Zoë" is not a number'),
        ("absent + 'x'", 1, "give that a default"),
        ("#date.parse(name)", 1, "is not a time of the form"),
    ],
)
def test_bad_expressions(expression, code, cause):
    assert cause in failure(
        "rft",
        "file-import",
        save("a.jsonl", RECORD),
        "--dry-run",
        "--proc",
        f"r={expression}",
        "noop",
        code=code,
    )


@pytest.mark.parametrize(
    "cell, options, number",
    [
        ("1.10", [], "1.10"),
        ("1,5", [], "1.5"),
        ("−7", [], "-7"),
        ("-1.234,5", [], "-1234.5"),
        ("1 234,5", [], "1234.5"),
        ("1,234,567", [], "1234567"),
        ("0,125", [], "0.125"),
        ("1,234", ["--decimal-separator", ","], "1.234"),
        ("1,234", ["--decimal-separator", "."], "1234"),
        ("1.234", ["--decimal-separator", ","], "1234"),
    ],
)
def test_decimal_commas_where_a_number_is_needed(cell, options, number):
    words = ["zadd", "-p", "z", "-m", "n", "--score", "n"]
    assert commands("file-import", save("a.csv", f"id;n\n1;{cell}"), "--header", *options, *words) == [
        f"ZADD z {number} {cell}"
    ]


@pytest.mark.parametrize(
    "cell, cause",
    [
        ("1,234", "could be 1234 or 1.234; give --decimal-separator"),
        ("1,2,3", "not a number"),
        ("nan", "not a number"),
    ],
)
def test_doubtful_numbers(cell, cause):
    assert cause in failure(
        "rft",
        "file-import",
        save("a.csv", f"id;n\n1;{cell}"),
        *"--header --dry-run zadd -p z -m id --score n".split(),
    )


@pytest.mark.parametrize(
    "cells", [["1.234", "12,5"], ["12,5", *["7"] * 100_000, "-1.234"]], ids=["near", "far"]
)
@pytest.mark.parametrize("use", ["zadd -p z -m id --score n", "--proc n=n*1 set -k id"])
def test_a_point_is_doubted_in_a_file_with_decimal_commas(cells, use):
    table = save("a.csv", "id;n\n" + "".join(f"1;{cell}\n" for cell in cells))
    words = f"--header --skip-policy always --dry-run {use}".split()
    assert 'may part thousands, since the file also has "12,5"' in failure(
        "rft", "file-import", table, *words
    )


def test_points_that_are_beyond_doubt():
    files = [save("a.csv", "id;n\na;12,5\nb;0.125\nc;1234.567\nd;1.2e3"), save("b.csv", "id;n\ne;1.234")]
    sent = " ".join(commands("file-import", *files, *"--header zadd -p z -m id --score n".split()))
    assert sent == "ZADD z 12.5 a 0.125 b 1234.567 c 1.2e3 d ZADD z 1.234 e"


def test_replace_drops_a_blanked_cell(start):
    server = start("redis-7.0")
    for content, options, expected in [("1,a", [], "a"), ("1,", [], "a"), ("1,", ["--replace"], None)]:
        rft(
            server, "file-import", save("a.csv", f"id,v\n{content}"), "--header", "hset", "-k", "id", *options
        )
        assert hashes(server)["1"].get("v") == expected


def test_records_of_one_key_share_commands_and_keep_their_order(start):
    server = start("redis-7.0")
    rft(
        server,
        "file-import",
        save("a.csv", "\n".join(map(str, range(50_000)))),
        "-f",
        "n",
        "rpush",
        "-p",
        "l",
        "-m",
        "n",
    )
    assert server("LRANGE", "l", 0, -1) == [b"%d" % n for n in range(50_000)]
    assert server.calls("rpush") < 250


def test_dry_run_shows_the_first_commands():
    done = run(
        "rft",
        "-p",
        1,
        "file-import",
        save("a.csv", "id,v\n" + "1,a b\x01\n" * 99),
        "--header",
        "--dry-run",
        "hset",
        "-k",
        "id",
    )
    assert done.stdout == b'HSET 1 id 1 v "a b\\x01"\n' * 20
    assert done.stderr == "rft: would write 99 of 99 records\n"


def test_a_pipe_of_commands_ends_with_the_failure(start):
    words = command(
        "rft", "file-import", save("a.csv", "id,v\n1,a\n2"), "--header", "-o", "-", "hset", "-k", "id"
    )
    assert start("redis-7.0").pipe(words)[:2] == (1, 1)


@pytest.mark.parametrize(
    "before, after",
    [
        ("-h 127.0.0.1 -p {port} -n 2 -a secret", ""),
        (
            "",
            "--host 127.0.0.1 -h --port={port} --db 2 --user default --pass secret --client me --timeout 5s",
        ),
        (
            "-s {socket} -n2 -a secret --no-auto-reconnect --pool 4 --write-pool 2 --resp resp2",
            "--progress none -w -b 9",
        ),
        ("-u redis://secret@{address}/2?timeout=5s&clientName=me", ""),
        ("", "-u {address} -n 2 -a secret --sleep 1 --wait-replicas 0"),
    ],
)
def test_riots_ways_to_name_a_server(before, after, start):
    server = start("redis-7.0")
    server("CONFIG", "SET", "requirepass", "secret")
    before, after = (
        text.format(port=server.port, socket=server.socket_path, address=server.address).split()
        for text in (before, after)
    )
    run(
        "rft",
        *before,
        "file-import",
        save("a.csv", "id\n1"),
        "--header",
        *after,
        "hset",
        "-p",
        "u",
        "-k",
        "id",
    )
    server("SELECT", 2)
    assert hashes(server) == {"u:1": {"id": "1"}}


@pytest.mark.parametrize(
    "words, cause",
    [
        ("", "name a subcommand"),
        ("file-import a.csv noop", "--header"),
        ("file-import a.csv --header", "name a Redis command"),
        ("file-import a.csv --header hset", "hset needs --keyspace, --keys or both"),
        ("file-import a.csv --header sadd -p s", "sadd needs --members"),
        ("file-import a.csv --header hset --keyspase u", "did you mean --keyspace?"),
        ("file-import a.csv --header hset -p u hsett", '"hsett" belongs to no option, and is no command'),
        ("file-import - --header noop", "give --type"),
        ("file-import a.csv --header -t fw --ranges 8 16 8 noop", "not widths"),
        ("file-import a.csv --header --encoding klingon --dry-run noop", "not a charset"),
    ],
)
def test_usage_errors(words, cause):
    save("a.csv", "id\n1")
    assert cause in failure("rft", "-p", 1, *words.split(), code=2)


def test_help_for_each_part():
    for words, text in [
        ([], "db-import"),
        (["file-export"], "--scan-match"),
        (["file-import", "zadd"], "--score-default"),
    ]:
        assert text in run("rft", *words, "-h").stdout.decode()


# ---- key-set and Embulk

MEMBER = "ABC_1502590079312009_user_id_12345"


def test_key_set_joins_as_embulk_does(start):
    server = start("redis-7.0")
    server.pipeline([["SADD", "seen", "old"], ["SET", "other", 1]])
    lines = [
        '{"a":"ABC","b":1502590079312009,"params":{"UserID":"user_id_12345"}}',
        '{"a":"","b":12345678.9,"params":{"UserID":null}}',
        '{"a":null,"b":1.0e0,"params":"{\\"UserID\\": true}"}',
        '{"a":{"x": [1]},"b":0.0001}',
        "{}",
    ]
    words = [
        "file-import",
        save("a.jsonl", "\n".join(lines)),
        *"key-set --keyspace seen --members a b params.UserID --appender _ --flush-on-start".split(),
    ]
    assert "3 records, the first at line 3, lack a part" in rft(server, *words).stderr
    assert members(server, "seen") == sorted([MEMBER, "_1.23456789E7_", "1.0_true", '{"x":[1]}_1.0E-4'])
    rft(server, *words, "--md5", "--max", 1)
    assert members(server, "seen") == ["836712054490a8dd70ffa013c7d0cfd2"] and server("EXISTS", "other")
    rft(server, *words, "--flush-db")
    assert server("KEYS", "*") == [b"seen"]


def test_a_bad_input_leaves_the_set(start):
    server = start("redis-7.0")
    server("SADD", "seen", "old")
    rft(
        server,
        "file-import",
        save("a.csv", "a\n1"),
        *"--header key-set -p seen -m b --flush-on-start".split(),
        code=2,
    )
    assert members(server, "seen") == ["old"]


def test_records_are_filtered_by_a_set(start):
    server = start("redis-7.0")
    save("all.csv", "a,b\n" + "".join(f"{n},x\n" for n in range(3000)))
    rft(
        server,
        "file-import",
        "all.csv",
        "--header",
        "--filter",
        "a % 1000 != 7",
        *"key-set -p seen -m a b --md5".split(),
    )
    rft(
        server,
        "file-import",
        "all.csv",
        *"--header --not-in-set seen --members a b --md5 sadd -p new -m a".split(),
    )
    assert members(server, "new") == ["1007", "2007", "7"]
    rft(server, "file-import", "all.csv", *"--header key-set -p both -m a b --md5 --in-set seen".split())
    assert members(server, "both") == members(server, "seen")
    assert (
        'the set "sen" does not exist'
        in rft(server, "file-import", "all.csv", *"--header del -k a -m a --in-set sen".split()).stderr
    )


def embulk(server, parser, out, filters="", code=0):
    config = (
        f"in: {{type: file, path_prefix: ./in_, parser: {parser}}}\n{filters}\nout: {{type: "
        f"key_to_redis, port: {server.port}, redis_set_key: seen, {out}}}"
    )
    return run("rft", "embulk", save("job.yml", config), code=code).stderr


def test_embulk_with_json(start):
    server = start("redis-7.0")
    server("SADD", "seen", "old")
    save(
        "in_1.json",
        (
            '{"device_id":"ABC","timestamp_micros":1502590079312009,"params":{"UserID":"user_id_12345",'
            '"deep":{"a":1}}}'
        ),
    )
    columns = (
        "[{name: device_id, type: string}, {name: timestamp_micros, type: long}, {name: params, type: json}]"
    )
    filters = (
        f'filters: [{{type: expand_json, json_column_name: record, root: "$.", expanded_columns: {columns}}}]'
    )
    out = (
        'appender: "_", key_with_index: {2: timestamp_micros, 1: device_id}, json_key_with_index: '
        "{10: UserID}"
    )
    embulk(server, "{type: json}", out, filters)
    assert members(server, "seen") == [MEMBER, "old"]
    embulk(server, "{type: json}", out + ", put_as_md5: true, flush_on_start: true", filters)
    assert members(server, "seen") == [hashlib.md5(MEMBER.encode()).hexdigest()]


def test_embulk_with_decimal_commas(start):
    server = start("redis-7.0")
    save("in_a.csv", "1.234\n12,5\n")
    parser = "{type: csv, delimiter: ';', columns: [{name: d, type: double}]}"
    assert "--decimal-separator" in embulk(server, parser, "key_with_index: {1: d}", code=1)
    run("rft", "embulk", "job.yml", "--decimal-separator", ",")
    assert members(server, "seen") == ["12.5", "1234.0"]


def test_embulk_with_csv(start):
    server = start("redis-7.0")
    save("in_a.csv", 'title\n007,1e7,yes," a\\"b",2017-08-13 11:07:59.312,"{""k"": 1.50}"\n')
    save("in_b.csv", 'title\n1,2,no,"",,\n')
    columns = (
        "{name: i, type: long}, {name: d, type: double}, {name: b, type: boolean}, {name: s, type: string},"
    )
    columns += (
        " {name: t, type: timestamp, format: '%Y-%m-%d %H:%M:%S.%L', timezone: Asia/Tokyo}, {name: j,"
        " type: json}"
    )
    parser = f"{{type: csv, skip_header_lines: 1, columns: [{columns}]}}"
    embulk(
        server,
        parser,
        "appender: '|', key_with_index: {1: i, 2: d, 3: b, 4: s, 5: t}, json_key_with_index: {6: k}",
    )
    assert members(server, "seen") == ["1|2.0|false|", '7|1.0E7|true| a"b|2017-08-13 02:07:59.312000|1.5']
    for out, cause in [
        ("key_with_index: {1: i, 1: d}", "the index 1 is used twice"),
        ("key_with_index: {1: i}, json_key_with_index: {1: k}", "used twice"),
        ("key_with_index: {1: x}", "the columns are i, d, b, s, t, j"),
        ("db: 0", "key_with_index or"),
    ]:
        assert cause in embulk(server, parser, out, code=1)


@pytest.mark.parametrize("cell, next_cell", [('{"a":12', "}"), ("[" * 40, "[")])
def test_unfinished_json_in_a_cell_does_not_go_on_into_the_next(cell, next_cell):
    table = [save("in.fw", f"{cell:>40}{next_cell}\n"), *"--fields j k --ranges 1 41".split()]
    message = failure("rft", "file-import", *table, "-o", "out", *"key-set -p s -m j.a".split())
    assert "line 1: j: it is not JSON" in message


@pytest.mark.parametrize(
    "options, document",
    [
        ("--exclude u.pw l[0]", '{"id":1,"u":{"name":"n"},"l":[2]}'),
        ("--include u.name", '{"u":{"name":"n"}}'),
        ("--include u --exclude u.name", '{"u":{"pw":"p"}}'),
    ],
)
def test_a_document_keeps_only_the_chosen_paths(options, document):
    name = save("a.jsonl", '{"id":1,"u":{"name":"n","pw":"p"},"l":[1,2]}')
    assert commands("file-import", name, "set", "-p", "k", *options.split()) == [f"SET k {document}"]


def test_md5_holds_for_the_items_of_an_array():
    sent = commands(
        "file-import", save("a.jsonl", '{"tags":["a"]}'), "sadd", "-p", "k", "-m", "tags", "--md5"
    )
    assert sent == ["SADD k 0cc175b9c0f1b6a831c399e269772661"]
