#!/usr/bin/env python3
"""Run clang-tidy on each entry of a compilation database that has not passed in its present form.

Most of a small file's time goes to its headers, so a unity build's group is checked as one translation unit.
Its sources are concatenated, because the analyser and some checks skip code outside the main file.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[2]
CACHE_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "rdbkit/tidy")
# A directive that changes a macro makes readability-duplicate-include forget the previous source's includes.
SEPARATOR = "#undef RDBKIT_NEXT_SOURCE\n"
# Precompiling the header takes about as long as parsing it three times.
MIN_UNITS_PER_HEADER = 4

Command = tuple[str, ...]


@dataclass
class Unit:
    sources: list[Path]
    command: Command  # The compiler and its options, without input or output.
    main_file: Path

    def get_options(self) -> list[str]:
        directories = sorted({source.parent for source in self.sources})
        return [*self.command[1:], *(f"-iquote{directory}" for directory in directories)]


def read_output(*command: str | Path) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def concatenate_sources(sources: list[Path], output_directory: Path) -> Path:
    """Write one file at the first source's relative path, below copies of its .clang-tidy files."""
    path = sources[0].relative_to(ROOT)
    (output_directory / path.parent).mkdir(parents=True)
    for directory in path.parents:
        if (config_file := ROOT / directory / ".clang-tidy").exists():
            shutil.copy(config_file, output_directory / directory)
    (output_directory / path).write_text("".join(SEPARATOR + source.read_text() for source in sources))
    return output_directory / path


def read_units(build_directory: Path, work_directory: Path) -> list[Unit]:
    units = []
    for index, entry in enumerate(json.loads((build_directory / "compile_commands.json").read_text())):
        main_file = Path(entry["file"])
        sources = [main_file]
        if main_file.parent.name == "Unity":
            sources = [Path(path) for path in re.findall(r'^#include "(.+)"', main_file.read_text(), re.M)]
            main_file = concatenate_sources(sources, work_directory / str(index))
        words = shlex.split(entry["command"])
        units.append(Unit(sources, tuple(words[: words.index("-o")]), main_file))
    return units


def get_marker_path(unit: Unit) -> Path:
    """Return the file whose existence means that the unit has passed in its present form."""
    # All that the result depends on: the version, the settings, and the code with its headers and comments.
    parts = [
        read_output(TIDY, "--version"),
        read_output(TIDY, "--dump-config", unit.main_file, "--"),
        shlex.join(unit.command).encode(),
        unit.main_file.read_bytes(),
        read_output(unit.command[0], *unit.get_options(), "-E", "-C", "-P", "-dD", unit.main_file),
    ]
    return CACHE_DIRECTORY / hashlib.sha256(b"".join(parts).replace(bytes(ROOT), b"")).hexdigest()


def precompile_header(command: Command, output: Path) -> Path:
    header = ROOT / "src/precompiled.h"
    read_output(*command, "-fpch-instantiate-templates", "-x", "c++-header", header, "-o", output)
    return output


def restore_locations(unit: Unit, diagnostics: str) -> str:
    """Replace each line number of the concatenated file with its source's path and line number."""
    if unit.main_file in unit.sources:
        return diagnostics
    locations = [
        f"{source}:{line_number}"
        for source in unit.sources
        for line_number in range(source.read_text().count("\n") + 1)
    ]
    diagnostics = re.sub(r"^ *\d+ \|", "      |", diagnostics, flags=re.M)  # The excerpts' line numbers.
    pattern = re.escape(str(unit.main_file)) + r":(\d+)"
    return re.sub(pattern, lambda match: locations[min(int(match[1]), len(locations)) - 1], diagnostics)


def check_unit(unit: Unit, marker: Path, header: Path | None) -> bool:
    options = unit.get_options() + (["-include-pch", str(header)] if header else [])
    result = subprocess.run([TIDY, "--quiet", unit.main_file, "--", *options], capture_output=True, text=True)
    if result.returncode == 0:
        marker.touch()
    else:
        print(restore_locations(unit, result.stdout + result.stderr), flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_directory", type=Path)
    parser.add_argument("paths", type=Path, nargs="*", help="check only the units with a source under these")
    arguments = parser.parse_args()
    work_directory = arguments.build_directory.resolve() / "tidy"
    shutil.rmtree(work_directory, ignore_errors=True)
    work_directory.mkdir()
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)

    paths = [path.resolve() for path in arguments.paths] or [ROOT]
    units = [
        unit
        for unit in read_units(arguments.build_directory, work_directory)
        if any(source.is_relative_to(path) for source in unit.sources for path in paths)
    ]
    # With the largest first, no core is idle for long at the end.
    units.sort(key=lambda unit: -unit.main_file.stat().st_size)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        markers = pool.map(get_marker_path, units)
        pending = [(unit, marker) for unit, marker in zip(units, markers) if not marker.exists()]
        unit_counts = Counter(unit.command for unit, _ in pending if unit.main_file.suffix == ".cpp")
        commands = [command for command, count in unit_counts.items() if count >= MIN_UNITS_PER_HEADER]
        outputs = [work_directory / f"{index}.pch" for index in range(len(commands))]
        headers = dict(zip(commands, pool.map(precompile_header, commands, outputs)))
        jobs = [pool.submit(check_unit, unit, marker, headers.get(unit.command)) for unit, marker in pending]
    sys.exit(0 if all(job.result() for job in jobs) else 1)


if __name__ == "__main__":
    main()
