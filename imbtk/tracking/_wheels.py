"""Packs an installed distribution into a wheel, with no build step, checkout or network."""

import csv
import json
import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import Distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.utils import canonicalize_name
from packaging.version import Version

_PURE = "Wheel-Version: 1.0\nGenerator: imbtk\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_NOT_CODE = re.compile(r"(^|/)(\.\.|__pycache__)/|^[^/]*\.dist-info/")


def write_wheel(distribution: Distribution, folder: Path) -> Path:
    """Write a wheel that declares no dependencies. The model's own requirements pin those that it uses."""
    name = canonicalize_name(distribution.name).replace("-", "_")
    files = {path: source.read_bytes() for path, source in sorted(_code(distribution).items())}
    wheel = _PURE if _runs_from_source(distribution) else distribution.read_text("WHEEL") or _PURE
    metadata = {
        "WHEEL": wheel,
        "entry_points.txt": distribution.read_text("entry_points.txt"),
        "top_level.txt": "".join(f"{module}\n" for module in sorted(top_level_modules(distribution))),
    }
    # The local version follows the content, as MLflow reuses an environment whose requirements read the same.
    # PyPI allows no local versions, so no package there can stand in for the wheel.
    content = repr([metadata, {path: _digest(data) for path, data in files.items()}])
    version = f"{Version(distribution.version).public}+h{sha256(content.encode()).hexdigest()[:10]}"
    info = f"{name}-{version}.dist-info"
    metadata["METADATA"] = f"Metadata-Version: 2.1\nName: {distribution.name}\nVersion: {version}\n"
    files |= {f"{info}/{file}": text.encode() for file, text in metadata.items() if text}
    for file in distribution.files or ():
        if file.name.upper().startswith(("LICENSE", "NOTICE")) and Path(str(file.locate())).is_file():
            files[f"{info}/licenses/{file.name}"] = file.read_binary()
    record = "".join(f'"{path}",sha256={_digest(data)},{len(data)}\n' for path, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    tag = [line.split()[1] for line in wheel.splitlines() if line.startswith("Tag:")][-1]
    target = folder / f"{name}-{version}-{tag}.whl"
    with ZipFile(target, "w") as archive:
        for path, data in files.items():
            member = ZipInfo(path)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, ZIP_DEFLATED, compresslevel=1)
    return target


def top_level_modules(distribution: Distribution) -> set[str]:
    """The names under which its own code is imported."""
    if listed := distribution.read_text("top_level.txt"):
        return set(listed.split())
    if not _runs_from_source(distribution):
        return {path.partition("/")[0].partition(".")[0] for path in _recorded(distribution)}
    # Some build back ends record nothing for an editable install but the project's folder.
    project = Path(url2pathname(urlparse(_origin(distribution).get("url", "")).path)).resolve()
    guesses = {point.module.partition(".")[0] for point in distribution.entry_points}
    guesses.add(canonicalize_name(distribution.name).replace("-", "_"))
    return {
        module
        for module in guesses
        if any(p.is_relative_to(project) and "site-packages" not in p.parts for p in _locations(module))
    }


def comes_from_an_index(distribution: Distribution) -> bool:
    """Whether its name and version are enough to install it again."""
    if canonicalize_name(distribution.name) == "imbtk":
        return False
    if any(point.group.startswith("imbtk.") for point in distribution.entry_points):
        return False
    # conda's packages keep the folder in which they were built as their origin.
    return not _origin(distribution) or (distribution.read_text("INSTALLER") or "").strip() == "conda"


def _origin(distribution: Distribution) -> dict:
    return json.loads(distribution.read_text("direct_url.json") or "{}")


def _runs_from_source(distribution: Distribution) -> bool:
    # imbtk may be installed from one place and imported from another, as under `mlflow run`.
    return (
        canonicalize_name(distribution.name) == "imbtk"
        or distribution.read_text("RECORD") is None
        or _origin(distribution).get("dir_info", {}).get("editable", False)
    )


def _code(distribution: Distribution) -> dict[str, Path]:
    """Each file's path in the wheel, and where it is now."""
    if not _runs_from_source(distribution):
        places = {path: Path(str(distribution.locate_file(path))) for path in _recorded(distribution)}
        return {path: place for path, place in places.items() if place.exists()}
    found = {}
    for module in top_level_modules(distribution):
        for root in _locations(module):
            if root.is_file():
                found[root.name] = root
            for file in root.rglob("*"):
                parts = file.relative_to(root).parts
                # Hidden files, such as .env, are no part of a package, and may hold secrets.
                if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                    found["/".join([module, *parts])] = file
    return found


def _recorded(distribution: Distribution) -> list[str]:
    """`Distribution.files` would look for each file on the disk, and a library has thousands."""
    paths = (row[0] for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()) if row)
    return [path for path in paths if not _NOT_CODE.search(path)]


def _locations(module: str) -> list[Path]:
    spec = find_spec(module)
    places = spec.submodule_search_locations or [spec.origin or ""] if spec else []
    return [Path(place).resolve() for place in places if place]


def _digest(data: bytes) -> str:
    return urlsafe_b64encode(sha256(data).digest()).rstrip(b"=").decode()
