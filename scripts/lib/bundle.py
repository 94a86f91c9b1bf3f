#!/usr/bin/env python3
"""Make an installation prefix independent of all system libraries except glibc.

Copies the shared libraries that its programs and plug-ins load, with their licences, and fails if any file
needs a glibc newer than GLIBC_FLOOR. Debian's package database names each library's licence and source.
"""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

GLIBC_FLOOR = (2, 34)
GLIBC_SONAME = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util|anl))\.so\.\d+")
# Loaded with dlopen, so ldd does not list them.
DLOPEN_LIBRARIES = ["libcurl.so.4"]
STATIC_LIBRARIES = ["libexpat.a"]
# A subdirectory of the runtime directory, and the command that prints where its modules come from.
MODULE_DIRECTORIES = {
    "ossl-modules": ["pkg-config", "--variable=modulesdir", "libcrypto"],
    "mariadb": ["mariadb_config", "--plugindir"],
}


def read_output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def find_elf_files(prefix: Path) -> list[Path]:
    def is_elf(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return sorted(
        path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink() and is_elf(path)
    )


def find_dependencies(files: Iterable[Path]) -> dict[str, Path]:
    """Map the soname of each direct or indirect dependency outside glibc to its file."""
    dependencies = {}
    for soname, path in re.findall(r"^\t(\S+) => (.+?)(?: \(0x\w+\))?$", read_output("ldd", *files), re.M):
        if path == "not found":
            raise SystemExit(f"cannot find the library {soname}")
        if not GLIBC_SONAME.fullmatch(soname):
            dependencies[soname] = Path(path)
    return dependencies


def find_owning_package(path: Path) -> str:
    # dpkg lists some files of /usr/lib under /lib.
    pattern = "*" + str(path.resolve()).removeprefix("/usr")
    return read_output("dpkg-query", "--search", pattern).split(": ")[0]


def copy_libraries(prefix: Path) -> list[Path]:
    """Fill the runtime directory, and return the system files that the prefix now contains."""
    runtime_directory = prefix / "lib/rdbkit/runtime"
    library_directory = Path(read_output("pkg-config", "--variable=libdir", "libcrypto"))
    sources = {runtime_directory / soname: library_directory / soname for soname in DLOPEN_LIBRARIES}
    for name, command in MODULE_DIRECTORIES.items():
        modules = list(Path(read_output(*command)).glob("*.so"))
        if not modules:
            raise SystemExit(f"there are no modules in the directory that `{' '.join(command)}` prints")
        for module in modules:
            sources[runtime_directory / name / module.name] = module
    for soname, path in find_dependencies([*find_elf_files(prefix), *sources.values()]).items():
        # CMake has installed the compiler's own runtime.
        if not (runtime_directory / soname).exists():
            sources[runtime_directory / soname] = path
    for destination, source in sources.items():
        destination.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, destination)
    return [*sources.values(), *(library_directory / name for name in STATIC_LIBRARIES)]


def copy_licenses(prefix: Path, libraries: Iterable[Path]) -> None:
    license_directory = prefix / "share/doc/rdbkit/licenses"
    rows = ["file\tlicence\tDebian source package\tversion\n"]
    for library in sorted(libraries, key=lambda path: path.name):
        package = find_owning_package(library)
        name = package.split(":")[0]
        shutil.copyfile(f"/usr/share/doc/{name}/copyright", license_directory / name)
        source = read_output("dpkg-query", "-W", "-f", "${source:Package}\t${source:Version}", package)
        rows.append(f"{library.name}\t{name}\t{source}\n")
    (license_directory / "libraries.tsv").write_text("".join(rows))
    # Debian's notices refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", license_directory / "common-licenses", symlinks=True)


def check_glibc_floor(prefix: Path) -> None:
    errors = []
    for file in find_elf_files(prefix):
        requirements = read_output("readelf", "--version-info", "--wide", file).partition("Version needs")[2]
        for name in sorted(set(re.findall(r"Name: GLIBC_(\S+)", requirements))):
            # A name that is not a number, such as ABI_DT_RELR, marks a feature that the floor lacks.
            if not name[0].isdigit() or tuple(map(int, name.split("."))) > GLIBC_FLOOR:
                errors.append(f"{file.relative_to(prefix)} needs GLIBC_{name}")
    if errors:
        floor = ".".join(map(str, GLIBC_FLOOR))
        raise SystemExit("\n".join([f"The tarball must run on glibc {floor}, but:", *errors]))


def main() -> None:
    prefix = Path(sys.argv[1]).resolve()
    copy_licenses(prefix, copy_libraries(prefix))
    check_glibc_floor(prefix)


if __name__ == "__main__":
    main()
