"""rft db-import, from real databases."""

import os
import sqlite3

import pytest

from support import databases
from support.records import commands, rft, save
from support.resp import commands_in
from support.tools import failure, run

ROWS = "SELECT 1 AS one"
TABLE = (
    "CREATE TABLE t (id INT, name VARCHAR(20), price DECIMAL(5,2), data {blob}); INSERT INTO t "
    "VALUES (1, 'Zoë 😀', 1.10, {bytes}), (2, '', NULL, NULL)"
)


@pytest.fixture(scope="module")
def mariadb(certs):
    with databases.mariadb(certs) as server:
        server(TABLE.format(blob="BLOB", bytes="x'ff00'"))
        yield server


@pytest.fixture(scope="module")
def postgresql(certs):
    with databases.postgresql(certs) as server:
        server(TABLE.format(blob="BYTEA", bytes="'\\xff00'"))
        yield server


@pytest.fixture
def url(request):
    if request.param != "sqlite":
        return request.getfixturevalue(request.param).url
    with sqlite3.connect("shop.db") as database:
        database.executescript(
            TABLE.format(blob="BLOB", bytes="x'ff00'")
            .replace("DECIMAL(5,2)", "TEXT")
            .replace("1.10", "'1.10'")
        )
    return "sqlite:shop.db"


def one(url, *options, query=ROWS, **environment):
    return commands(
        "db-import", query, "--url", url, *options, "set", "-p", "k", env=os.environ | environment
    )


def refusal(url, query, *options, code=1):
    return failure("rft", "db-import", query, "--url", url, *options, "-o", "out", "noop", code=code)


EACH = pytest.mark.parametrize("url", ["mariadb", "postgresql", "sqlite"], indirect=True)


@EACH
def test_values_are_the_servers_own(url):
    sent = run(
        "rft",
        "db-import",
        "SELECT * FROM t ORDER BY id",
        "--url",
        f"jdbc:{url}",
        "-o",
        "-",
        "hset",
        "-k",
        "ID",
        "-r",
    ).stdout
    assert commands_in(sent) == [
        [b"HSET", b"1", b"name", "Zoë 😀".encode(), b"price", b"1.10", b"data", b"\xff\x00"],
        [b"HSET", b"2", b"name", b""],
    ]
    assert one(
        url, "--rows", 1, "--fetch", 5, "--driver", "x", query="SELECT id, name FROM t ORDER BY id DESC"
    ) == ['SET k {"id":2,"name":""}']


@EACH
def test_mistakes_are_named(url):
    assert "nowhere" in refusal(url, "SELECT * FROM nowhere")
    assert "rename one with AS" in refusal(url, "SELECT id, id FROM t", code=2)
    assert "the fields are id, name" in refusal(url, "SELECT id, name FROM t", "--filter", "nme=='x'", code=2)
    said = failure(
        "rft", "db-import", "SELECT * FROM t ORDER BY id", "--url", url, "-o", "out", "del", "-k", "price"
    )
    assert 'the query: row 2: it has no value for "price"' in said


@pytest.mark.parametrize(
    "url, query, cause",
    [
        (
            "mariadb",
            "SELECT seq AS n, IF(seq < 50000, 0, (SELECT id FROM t WHERE seq > 0)) AS x FROM seq_1_to_50000",
            "more than 1 row",
        ),
        ("postgresql", "SELECT n, 1 / (50000 - n) AS x FROM generate_series(1, 50000) n", "division by zero"),
        (
            "sqlite",
            (
                "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT n, json(IIF(n < "
                "50000, 0, '{')) FROM s"
            ),
            "malformed JSON",
        ),
    ],
    indirect=["url"],
)
def test_an_error_after_many_rows_fails_the_job(url, query, cause, start):
    server = start("redis-7.0")
    said = rft(server, "db-import", query, "--url", url, "sadd", "-p", "s", "-m", "n", code=1).stderr
    assert (
        cause in said
        and said.endswith(f"; {server('SCARD', 's')} records were written\n")
        and server("SCARD", "s") > 40_000
    )


@pytest.mark.parametrize(
    "url, query",
    [
        ("mariadb", "SELECT SUM(seq * seq) FROM seq_1_to_99999999999"),
        ("postgresql", "SELECT pg_sleep(99)"),
        ("sqlite", "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT MAX(n) FROM s"),
    ],
    indirect=["url"],
)
def test_a_query_times_out(url, query):
    assert "time" in refusal(url, query, "--query-timeout", "100ms")


def test_the_recipe_is_one_command(mariadb, start):
    server = start("redis-7.0")
    query = "SELECT CONCAT('é\\n', seq) AS action, seq AS count FROM seq_1_to_100000"
    rft(
        server,
        "db-import",
        query,
        "--url",
        mariadb.url,
        *"hset --keyspace events_all_time --field action --value count".split(),
    )
    assert (
        server("HLEN", "events_all_time") == 100_000 and server("HGET", "events_all_time", "é\n77") == b"77"
    )
    assert one(mariadb.url, "--max", 1, query="SELECT seq FROM seq_1_to_99999999999") == ['SET k {"seq":1}']


def test_mysqls_option_files_sockets_and_tls(mariadb, certs, tmp_path):
    expected = ['SET k {"one":1}']
    bare = mariadb.url.replace("app:s%2Fcret@", "")
    assert (
        one(bare, "--jdbc-user", "app", "--jdbc-pass", "s/cret")
        == one(f"{bare}?user=app&password=s%2Fcret")
        == expected
    )
    save(".my.cnf", f"[client]\nuser=app\npassword=s/cret\nsocket={mariadb.folder}/s\n")
    assert one("mariadb:///shop", HOME=str(tmp_path)) == expected
    cipher = (
        "SELECT LEFT(VARIABLE_VALUE, 3) AS c FROM information_schema.SESSION_STATUS WHERE "
        "VARIABLE_NAME = 'Ssl_version'"
    )
    assert one(f"{mariadb.url}?sslMode=verify-full&serverSslCert={certs}/ca.crt", query=cipher) == [
        'SET k {"c":"TLS"}'
    ]
    assert "TLS" in refusal(f"{mariadb.url}?ssl-ca={certs}/other-ca.crt", ROWS)
    said = refusal(mariadb.url.replace("s%2Fcret", "wrongword"), ROWS)
    assert "Access denied" in said and "wrongword" not in said


def test_postgresqls_option_files_sockets_and_tls(postgresql, certs, tmp_path):
    expected = ['SET k {"one":1}']
    port = postgresql.url.rsplit(":")[-1].split("/")[0]
    os.chmod(save("passwords", "*:*:*:app:s/cret\n"), 0o600)
    assert one(postgresql.url.replace(":s%2Fcret", ""), PGPASSFILE=str(tmp_path / "passwords")) == expected
    assert one(f"postgresql:///postgres?host={postgresql.folder}&user=root", PGPORT=port) == expected
    assert one(f"{postgresql.url}?ssl=true&sslrootcert={certs}/ca.crt&currentSchema=public") == expected
    assert "certificate" in refusal(
        f"{postgresql.url}?sslmode=verify-full&sslrootcert={certs}/other-ca.crt", ROWS
    )


def test_bad_urls_repeat_no_password(tmp_path):
    for url in ("oracle://a:secret@h/d", "mysql://a:sec/ret@h/d", "postgresql://a:sec?ret@h/d"):
        assert "sec" not in refusal(url, ROWS, code=2)
    assert "unable to open" in refusal("sqlite:missing.db", ROWS) and not (tmp_path / "missing.db").exists()


@EACH
def test_a_statement_that_writes_does_not_run(url):
    run("rft", "db-import", "DELETE FROM t RETURNING id", "--url", url, "-o", "out", "noop", code=1)
    assert one(url, query="SELECT COUNT(*) AS n FROM t") == ['SET k {"n":2}']


def test_mysql_cuts_nothing_short(mariadb):
    assert "group_concat_max_len" in refusal(mariadb.url, "SELECT GROUP_CONCAT(seq) FROM seq_1_to_300000")
    mariadb("SET GLOBAL sql_select_limit = 2")
    try:
        assert len(one(mariadb.url, query="SELECT seq FROM seq_1_to_5")) == 5
    finally:
        mariadb("SET GLOBAL sql_select_limit = DEFAULT")


def test_mysqls_tls_is_as_strong_as_its_url(mariadb):
    assert "TLS" in refusal(f"{mariadb.url}?useSSL=yes", ROWS)
    assert "true or false" in refusal(f"{mariadb.url}?ssl=maybe", ROWS, code=2)
    cipher = "SELECT VARIABLE_VALUE > '' AS c FROM information_schema.SESSION_STATUS"
    cipher += " WHERE VARIABLE_NAME = 'Ssl_version'"
    for mode in ("preferred", "required"):
        assert one(f"{mariadb.url}?sslMode={mode}", query=cipher) == ['SET k {"c":1}']
    assert "one host" in refusal("mysql://127.0.0.1:1,127.0.0.1:2/shop", ROWS, code=2)


def test_postgresqls_booleans_and_copy(postgresql):
    query = "SELECT n, n = 2 AS b FROM generate_series(1, 2) n"
    for condition in ("b", "b == true", "!(b == false)"):
        assert one(postgresql.url, "--filter", condition, query=query) == ['SET k {"n":2,"b":"t"}']
    assert "without COPY" in refusal(postgresql.url, "COPY t TO STDOUT", code=2)


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_sqlites_reals_and_quoted_names(url):
    assert one(url, query="SELECT 1735689600.123456 AS a, 2.0 AS b") == [
        'SET k {"a":1735689600.123456,"b":2.0}'
    ]
    assert "no such column" in refusal(url, 'SELECT "nmae" FROM t')
