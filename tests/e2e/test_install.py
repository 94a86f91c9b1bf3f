"""What `cmake --install` gives, used from outside the checkout."""

import re
import subprocess
from pathlib import Path

import pytest

from support.tools import BIN, DATA, rct, run

TOOLS = "rct rdt rmt rst ret rvt rft".split()
pytestmark = pytest.mark.heavy


def output_of(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BIN.parent, "--prefix", folder)
    return folder


def test_a_program_finds_its_plugins_and_its_conf_file(prefix, monkeypatch):
    monkeypatch.delenv("RDBKIT_CONF")
    job = [prefix / "bin/rct", "-s", DATA / "shop.rdb", "-f"]
    assert output_of(*job, "sizes").encode() == rct("sizes", DATA / "shop.rdb")
    with open(prefix / "conf/redis-rdb-cli.conf", "a") as conf:
        conf.write("delimiter=;\n")
    assert '"tags:42";"kitchen";"gift"' in output_of(*job, "keyval")


@pytest.mark.parametrize("tool", TOOLS)
def test_the_man_page_and_each_shell_know_every_option(prefix, tool):
    options = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", run(tool, "--help").stdout.decode(), re.M))
    assert len(options) > 10

    page = output_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / f"share/man/man1/{tool}.1")
    assert options - {"--help", "--version", "--generate"} <= set(re.findall(r"--[\w-]+", page))

    bash = f"source {prefix}/share/bash-completion/completions/{tool}; _{tool} {tool} -- {tool}"
    assert options <= set(output_of("bash", "-c", bash + '; echo "${COMPREPLY[@]}"').split())

    fish = f"source {prefix}/share/fish/vendor_completions.d/{tool}.fish; complete -C '{tool} --'"
    assert options <= set(output_of("fish", "--no-config", "-c", fish).split())

    zsh = f'_arguments() {{ print -rl -- "$@" }}; source {prefix}/share/zsh/vendor-completions/_{tool}'
    assert options <= set(re.findall(r"^\*(--[\w-]*\w)", output_of("zsh", "-f", "-c", zsh), re.M))


def test_rmt_has_a_name_that_tar_does_not_take(prefix):
    assert output_of(prefix / "bin/rdbkit-rmt", "--version") == run("rmt", "--version").stdout.decode()


def test_a_project_links_the_library(prefix):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 4.4)\nproject(mine CXX)\nfind_package(rdbkit REQUIRED)\n"
        "add_executable(mine mine.cpp)\ntarget_link_libraries(mine rdbkit::rdbkit)\n"
    )
    Path("mine.cpp").write_text(
        "#include <rdbkit/base/slot.h>\n#include <cstdio>\n"
        'int main() { std::printf("%d", rdbkit::slot_of("foo")); }\n'
    )
    output_of("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", "build")
    assert output_of("build/mine") == "12182"
