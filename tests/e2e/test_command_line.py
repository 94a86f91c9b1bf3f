"""Options, help, the conf file, and what is shown on a terminal."""

import os
import pty
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import rdb
from support.tools import BIN, DATA, ROOT, command, failure, rct, report_of, run

SHOP = DATA / "shop.rdb"
SHIPPED_CONF = ROOT / "conf/redis-rdb-cli.conf"


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--fromat", "json"], "did you mean --format?"),
        (["-f", "key"], "--format is given more than once"),
        (["-e", "xml"], "one of raw, redis, json"),
        (["-t", "sorted"], "sortedset"),
        (["-d", "one"], "a database number"),
        (["-k", "*:cart"], "write .* for *"),
        (["-k"], "--key"),
        (["-l", "ten"], "a whole number"),
        (["-b", "10 parsecs"], "a size"),
        (["--slots", "5-16384"], "0-16383"),
        (["--map-db", "1"], "FROM=TO"),
        (["--rename-prefix", "a=b", "a=c"], "two rules"),
        (["--drop-expired=soon"], "now or dump"),
        (["--drop-expired", "dump"], '"dump" belongs to no option'),
        (["--for", "redis-9.0"], "unknown server"),
        (["--threads", 0], "1 or more"),
        (["--set", "batchsize=1"], "a key of redis-rdb-cli.conf"),
        (["--set", "batch_size=0"], "from 1"),
        (["--set", "dump_rdb_version=15"], "6 to 14"),
        (["--set", "quote=,"], "must differ"),
        (["--set", "delimiter=';'"], "without quotes"),
        (["--set", "delimiter=tab"], "one ASCII character"),
        (["-s", "-", "-"], "only once"),
    ],
)
def test_a_wrong_command_line_is_explained(options, complaint):
    assert complaint in failure("rct", "-f", "json", "-s", SHOP, *options, "-o", "out", code=2)
    assert not Path("out").exists()


def test_required_options():
    assert "usage: rct -f FORMAT" in failure("rct", code=2)
    assert "--format is required" in failure("rct", "-s", "a", code=2)
    assert "--source is required" in failure("rct", "-f", "json", code=2)


def test_a_password_is_never_repeated():
    assert "secret" not in failure("rct", "-f", "json", "-s", "ftp://me:secret@example.invalid/x", code=2)
    uri = "redis://:secret@127.0.0.1:1"
    for options in (["-d", 0, uri], ["-o", uri], ["-r", uri], ["-s", "redis://me:sec/secret@127.0.0.1"]):
        done = subprocess.run(command("rct", "-f", "json", "-s", SHOP, *options), capture_output=True)
        assert done.returncode != 0 and b"secret" not in done.stderr


def test_help_and_version():
    short, complete = (run("rct", option).stdout.decode() for option in ("-h", "--help"))
    assert "Examples:" in short and "--spool-max" not in short and "--spool-max" in complete
    assert re.fullmatch(rb"rct \(rdbkit\) \d+\.\d+\.\d+\n", run("rct", "-V").stdout)


def test_success_is_quiet_unless_asked():
    assert run("rct", "-f", "key", "-s", SHOP).stderr == ""
    assert "7 keys read: 7 written" in run("rct", "-f", "key", "-s", SHOP, "-v").stderr


def test_the_report_counts_bytes():
    report = report_of("rct", "-f", "json", "-s", SHOP, "-o", "out")
    assert report["bytes"] == {"read": SHOP.stat().st_size, "written": Path("out").stat().st_size}
    assert (report["status"], report["exit_code"], report["failures"]) == ("ok", 0, [])


@pytest.mark.parametrize(
    "text",
    [
        "delimiter=;\nexport_unit=false\n",
        "\ufeffdelimiter = \\u003B  \r\n\r\n# about units\r\nEXPORT_UNIT : No\r\n",
        "! old style\rdelimiter ;\rexport_unit=\\\r   FALSE\rquote=",
    ],
)
def test_a_conf_file_as_people_save_it(text):
    Path("my.conf").write_bytes(text.encode())
    done = run("rct", "-f", "mem", "-s", SHOP, "--conf", "my.conf")
    assert (done.stdout, done.stderr) == (rct("mem", SHOP, "--set", "delimiter=;", "export_unit=false"), "")


def test_conf_problems_name_the_line():
    arguments = ["rct", "-f", "json", "-s", SHOP, "--conf", "my.conf"]
    assert "cannot open my.conf" in failure(*arguments)
    Path("my.conf").write_text("\nexport_meta=maybe\n")
    assert 'my.conf:2: export_meta: "maybe"' in failure(*arguments)
    Path("my.conf").write_text("export_meta=no\n", encoding="utf-16")
    assert "UTF-16" in failure(*arguments)
    Path("my.conf").write_text("exportmeta=no\n")
    assert "my.conf:1: ignored the unknown key exportmeta" in run(*arguments).stderr


def test_where_the_conf_comes_from(monkeypatch):
    for folder in ("app/bin", "app/conf"):
        Path(folder).mkdir(parents=True)
    shutil.copy(BIN / "rct", "app/bin")
    os.symlink("app/bin/rct", "rct")
    for path, delimiter in (("app/conf/redis-rdb-cli.conf", "1"), ("named", "2"), ("given", "3")):
        Path(path).write_text(f"delimiter={delimiter}")

    def delimiter(*options):
        words = ["./rct", "-f", "count", "-s", SHOP, *options]
        return subprocess.run(words, capture_output=True, text=True).stdout[len("sortedset")]

    monkeypatch.delenv("RDBKIT_CONF")
    assert delimiter() == "1"
    monkeypatch.setenv("RDBKIT_CONF", "named")
    assert [delimiter(), delimiter("--conf", "given"), delimiter("--set", "delimiter=4")] == ["2", "3", "4"]


@pytest.mark.parametrize("format", ["json", "mem", "resp"])
def test_the_shipped_conf_holds_the_defaults(format):
    done = run("rct", "-f", format, "-s", SHOP, "--conf", SHIPPED_CONF)
    assert (done.stdout, done.stderr) == (rct(format, SHOP), "")


@pytest.mark.parametrize(
    "options, shown", [([], True), (["-q"], False), (["--set", "enable_progress_bar=no"], False)]
)
def test_progress_on_a_terminal(options, shown):
    data = rdb.dump(rdb.text("a"), rdb.text("b"))
    screen, terminal = pty.openpty()
    words = command("rct", "-f", "json", "-s", "-", "-o", "out", *options)
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=terminal, bufsize=0) as job:
        for byte in data:
            job.stdin.write(bytes([byte]))
            time.sleep(0.03)
    os.write(terminal, b"end")
    assert (b"/s  2 keys" in os.read(screen, 65536)) == shown
    os.close(screen)
    os.close(terminal)
