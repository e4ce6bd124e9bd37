"""Makes the rest of a release from its wheels, so that every package of a system holds the same program."""

import argparse
import hashlib
import io
import json
import tarfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
VERSION: str = CRATE["version"]
LICENSES = {name: (ROOT / name).read_bytes() for name in ("LICENSE-APACHE", "LICENSE-MIT")}


@dataclass(frozen=True)
class System:
    """Named as Node.js names it."""

    os: str
    cpus: tuple[str, ...]
    program: str = "tollbridge"

    @property
    def package(self) -> str:
        return f"tollbridge-{self.os}-{self.cpus[0] if len(self.cpus) == 1 else 'universal'}"


# By the end of a wheel's name.
SYSTEMS = {
    "_x86_64": System("linux", ("x64",)),
    "_aarch64": System("linux", ("arm64",)),
    "_universal2": System("darwin", ("x64", "arm64")),
    "win_amd64": System("win32", ("x64",), "tollbridge.exe"),
}


def read_wheel(wheel: Path) -> tuple[System, bytes]:
    systems = [system for ending, system in SYSTEMS.items() if wheel.stem.endswith(ending)]
    if not systems or ("macosx" in wheel.name) != (systems[0].os == "darwin"):
        raise SystemExit(f"{wheel} is for none of the systems of a release")
    with zipfile.ZipFile(wheel) as archive:
        [name] = (name for name in archive.namelist() if name.endswith(f"/scripts/{systems[0].program}"))
        return systems[0], archive.read(name)


def write_archive(path: Path, folder: str, files: dict[str, bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, content in (files | LICENSES).items():
                zipped.writestr(f"{folder}/{name}", content)
        return
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for name, content in (files | LICENSES).items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size, member.mode = len(content), 0o755 if name.startswith("tollbridge") else 0o644
            archive.addfile(member, io.BytesIO(content))


def write_npm(path: Path, repository: str, fields: dict[str, object], files: dict[str, bytes]) -> None:
    manifest = {
        "name": path.stem,
        **{key: CRATE[key] for key in ("version", "description", "license", "keywords")},
        "repository": {"type": "git", "url": f"git+https://github.com/{repository}.git"},
        **fields,
    }
    write_archive(path, "package", files | {"package.json": json.dumps(manifest, indent=2).encode()})


def write_server_json(path: Path, name: str, repository: str) -> None:
    server = json.loads((ROOT / "packaging/server.json").read_text(encoding="utf-8"))
    npm = server["packages"][0] | {"version": VERSION}
    server |= {
        "name": name,
        "version": VERSION,
        "repository": {"url": f"https://github.com/{repository}", "source": "github"},
        "packages": [npm, npm | {"registryType": "pypi", "runtimeHint": "uvx"}],
    }
    path.write_text(json.dumps(server, indent=2) + "\n", encoding="utf-8")


def assemble(wheels: list[Path], repository: str, output: Path) -> None:
    programs = dict(map(read_wheel, wheels))
    for system, program in programs.items():
        files = {system.program: program}
        extension = "zip" if system.os == "win32" else "tar.gz"
        write_archive(output / "archives" / f"{system.package}.{extension}", system.package, files)
        fields: dict[str, object] = {"os": [system.os], "cpu": system.cpus, "preferUnplugged": True}
        if system.os == "linux":
            fields["libc"] = ["glibc"]
        write_npm(output / "npm" / f"{system.package}.tgz", repository, fields, files)

    server_name = f"io.github.{repository.split('/')[0]}/tollbridge"
    fields = {
        "bin": {"tollbridge": "tollbridge.js"},
        "optionalDependencies": {system.package: VERSION for system in programs},
        "mcpName": server_name,
    }
    files = {path.name: path.read_bytes() for path in (ROOT / "packaging/tollbridge.js", ROOT / "README.md")}
    write_npm(output / "npm/tollbridge.tgz", repository, fields, files)
    write_server_json(output / "server.json", server_name, repository)

    archives = sorted((output / "archives").glob("tollbridge-*"))
    sums = "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in archives)
    (output / "archives/SHA256SUMS").write_text(sums, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, nargs="+")
    parser.add_argument("--repository", required=True, metavar="OWNER/NAME", help="on GitHub")
    parser.add_argument("--output", required=True, type=Path)
    assemble(**vars(parser.parse_args()))
