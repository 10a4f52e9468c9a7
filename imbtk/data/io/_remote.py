"""Files behind a URI such as s3://bucket/rows.parquet, through Arrow's file systems."""

import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from imbtk.core.errors import InputError, redacted

_URI = re.compile(r"(s3a?|gs|gcs|abfss?|hdfs|viewfs|file|fsspec\+\w+)://", re.IGNORECASE)
#: Each read is a network request, so it fetches many bytes.
REMOTE_READ_BYTES = 2**23


@contextmanager
def as_input_error(problem: str, also: type[Exception] = OSError) -> Iterator[None]:
    """Turn an OSError, or an error of type `also`, into an InputError that states the `problem` without secrets."""
    try:
        yield
    except (OSError, also) as error:
        reason = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(redacted(f"{problem}: {reason}.")) from error


def is_remote(source: Any) -> bool:
    return isinstance(source, str) and _URI.match(source) is not None


def bare_path(source: str | os.PathLike) -> Path:
    """A local path, or the bucket and the key of a URI without its credentials and options."""
    if not is_remote(source):
        return Path(source).expanduser()
    parts = urlsplit(str(source))
    return Path("/", parts.netloc.rpartition("@")[2], parts.path.lstrip("/"))


@dataclass(frozen=True)
class Remote:
    """A remote file or folder, with those methods of `Path` that imbtk uses."""

    system: Any
    path: str

    @classmethod
    def of(cls, uri: str) -> "Remote":
        scheme, _, rest = uri.partition("://")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        try:
            if scheme.lower() in ("s3", "s3a") and endpoint and not re.search("[@?]", rest):
                # From the URI alone, Arrow may ask Amazon for the region of a bucket that is not there.
                region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
                return cls(fs.S3FileSystem(endpoint_override=endpoint, region=region), rest.rstrip("/"))
            system, path = fs.FileSystem.from_uri(re.sub("^s3a:", "s3:", uri))
        except (pa.ArrowException, OSError, ImportError, ValueError) as error:
            raise InputError(redacted(f"{uri} cannot be opened: {error}")) from None
        return cls(system, path.rstrip("/"))

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def is_file(self) -> bool:
        return self.system.get_file_info(self.path).is_file

    def is_dir(self) -> bool:
        return self.system.get_file_info(self.path).type.name == "Directory"

    def open(self, mode: str = "rb") -> Any:
        return io.BufferedReader(self.system.open_input_file(self.path), REMOTE_READ_BYTES)

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self.system, f"{self.path}/{name}")

    def iterdir(self) -> list["Remote"]:
        found = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [Remote(self.system, info.path) for info in found]

    def touch(self) -> None:
        self.system.open_output_stream(self.path).close()

    def unlink(self) -> None:
        self.system.delete_file(self.path)

    def upload(self, file: Path) -> None:
        target = self.path
        # Object storage has no folders to make, and shows an object only when it is whole.
        if self.system.type_name not in ("s3", "gcs", "abfs"):
            self.system.create_dir(folder := str(PurePosixPath(self.path).parent))
            target = f"{folder}/.imbtk-{secrets.token_hex(4)}"
        fs.copy_files(str(file), target, destination_filesystem=self.system)
        if target != self.path:
            self.system.move(target, self.path)


Location = Path | Remote


def locate(source: str | os.PathLike) -> Location:
    """The file or folder that a name refers to. It must exist."""
    path = Remote.of(str(source)) if is_remote(source) else Path(source).expanduser()
    if not os.fspath(source) or not path.exists():
        where = "" if isinstance(path, Remote) else f" (looked in {Path.cwd()})"
        raise InputError(f"There is no file or folder {redacted(os.fspath(source))!r}{where}.")
    return path


def size_of(path: Location) -> int:
    return path.system.get_file_info(path.path).size if isinstance(path, Remote) else path.stat().st_size
