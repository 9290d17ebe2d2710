"""Getting a published file, which is used only if it has the published checksum."""

import hashlib
import os
import warnings
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from ppl_topics.errors import InputError, TopicsWarning
from ppl_topics.files import PathLike

_SILENCE_SECONDS = 30


class PublishedFile(NamedTuple):
    name: str
    url: str
    sha256: str

    def matches(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def fetch(file: PublishedFile, source: PathLike | None, cache: PathLike | None) -> Path:
    """The path of a checked copy. A local source is read in place, and is not cached."""
    for name, value in {"source": source, "cache": cache}.items():
        if not isinstance(value, str | os.PathLike | None):
            raise InputError(f"{name} must be text or a path, not {value!r:.60}.")
    source = file.url if source is None else source
    if not (isinstance(source, str) and "://" in source):
        return _local_copy(file, Path(source).expanduser())
    if not source.lower().startswith(("http://", "https://")):
        raise InputError(f"source must be an http or https address, or a path, not {source!r}.")
    default = user_cache_path("ppl-topics", appauthor=False) / "datasets"
    folder = default if cache is None else Path(cache).expanduser()
    try:
        return _cached_copy(file, source, folder)
    except OSError as error:
        raise InputError(
            f"Cannot keep {file.name} in {folder} ({error.strerror or error}): "
            "choose another folder with cache=."
        ) from error


def _local_copy(file: PublishedFile, source: Path) -> Path:
    path = source / file.name if source.is_dir() else source
    try:
        matches = file.matches(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}): give the path of a copy of {file.name}."
        ) from error
    if not matches:
        raise InputError(
            f"{path} is not the published {file.name}, whose SHA-256 checksum is {file.sha256}: "
            "get a fresh copy."
        )
    return path


def _cached_copy(file: PublishedFile, url: str, folder: Path) -> Path:
    path = folder / file.name
    if not path.exists():
        _download(file, url, folder)
    elif not file.matches(path):
        try:
            _download(file, url, folder)
        except InputError as error:
            raise InputError(f"The cached {path} is damaged. {error}") from error
        message = f"The cached {path} was damaged, so it was downloaded again."
        warnings.warn(message, TopicsWarning, stacklevel=4)
    return path


def _download(file: PublishedFile, url: str, folder: Path) -> None:
    """Pooch writes to a scratch file, which takes the name only once it has been checked."""
    import pooch
    from requests import RequestException

    fix = "give a mirror's address, or the path of a copy, with source=."
    downloader = pooch.HTTPDownloader(timeout=_SILENCE_SECONDS)
    try:
        pooch.retrieve(url, f"sha256:{file.sha256}", file.name, folder, downloader=downloader)
    except RequestException as error:
        raise InputError(
            f"Could not download {url}, as {_cause(error)}: try again, or {fix}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"What {url} sent is incomplete or is another file, as its SHA-256 checksum is not "
            f"{file.sha256}: try again, or {fix}"
        ) from error


def _cause(error: Exception) -> str:
    from requests import exceptions

    match error:
        case exceptions.HTTPError(response=response) if response is not None:
            return f"the server answered {response.status_code} {response.reason}"
        case exceptions.ChunkedEncodingError():
            return "the transfer was cut short"
        case exceptions.SSLError():
            return "a secure connection could not be made"
        case exceptions.ConnectionError() | exceptions.Timeout():
            return "the server could not be reached, or stopped answering"
    return f"the request failed ({error})"
