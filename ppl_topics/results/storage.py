"""A fit as one netCDF file. Reading one runs no code from it."""

import numbers
from io import BufferedReader
from pathlib import Path

import xarray as xr

from ppl_topics.errors import InputError
from ppl_topics.files import PathLike, atomic_write
from ppl_topics.results import packed
from ppl_topics.results.tree import FORMAT, FORMAT_VERSION

_REQUIRED = {
    "posterior": ("prevalence",),
    "alignment": ("close", "source_topic"),
}
_COMPLETE_IF_PRESENT = {
    "training_data": ("distinct_words", "word_index", "word_count"),
    "document_text": ("utf8", "size"),
    packed.GROUP: tuple(packed.DIMS),
}
_ATTRIBUTES = ("model", "inference", "text_settings", "seed", "approximation")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_tree(tree: xr.DataTree, path: PathLike, *, overwrite: bool) -> None:
    # Python does the writing: HDF5 can crash when its own write meets a full disk.
    with atomic_write(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(packed.for_saving(tree).to_netcdf(engine="h5netcdf"))


def read_tree(path: PathLike) -> xr.DataTree:
    source = Path(path).expanduser()
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    # Given a path, xarray would reuse any handle that it has on it, even to a file since replaced.
    with file:
        return _read_open(file, source)


def _read_open(file: BufferedReader, source: Path) -> xr.DataTree:
    if not file.peek(len(_HDF5_SIGNATURE)).startswith(_HDF5_SIGNATURE):
        raise InputError(f"{source} is not a fit: give a netCDF file written by Fit.save.")
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
            _check_format(tree, source)
            packed.unpack(loaded := tree.load())
            return loaded
    except (InputError, MemoryError):
        raise
    except Exception as error:  # HDF5 reports damage through many types
        raise InputError(
            f"{source} is cut short or damaged ({error}): copy it again, or fit again."
        ) from error


def _check_format(tree: xr.DataTree, source: Path) -> None:
    version = tree.attrs.get("format_version")
    if tree.attrs.get("format") != FORMAT or not isinstance(version, numbers.Integral):
        raise InputError(f"{source} was not written by ppl-topics: give a file from Fit.save.")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this ppl-topics reads up to "
            f"{FORMAT_VERSION}: upgrade ppl-topics."
        )
    missing = [name for name in _ATTRIBUTES if name not in tree.attrs]
    optional = {group: x for group, x in _COMPLETE_IF_PRESENT.items() if group in tree.children}
    for group, names in (_REQUIRED | optional).items():
        present = tree[group].data_vars if group in tree.children else ()
        missing += [f"{group}/{name}" for name in names if name not in present]
    if missing:
        raise InputError(f"{source} lacks {', '.join(missing)}: use the file as Fit.save wrote it.")
