"""A fit as two netCDF files, of its model and its documents. Reading runs no code from them."""

import glob
import numbers
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import xarray as xr

from ppl_topics import files
from ppl_topics.checksums import Checksums, append_checksums
from ppl_topics.errors import InputError, warn
from ppl_topics.files import PathLike, documents_path
from ppl_topics.results import packed, priors, sharing
from ppl_topics.results.record import MISSING_FILE
from ppl_topics.results.sharing import PAIR_ID
from ppl_topics.results.tree import FORMAT, FORMAT_VERSION

_DOCUMENTS_FORMAT = f"{FORMAT} documents"
_CHECKSUMS = "checksums"  # an attribute of the files alone, which says that they end in some
_REQUIRED = {
    "posterior": ("prevalence",),
    "alignment": ("close", "source_topic"),
}
_COMPLETE_IF_PRESENT = {
    "training_data": ("distinct_words", "word_index", "word_count"),
    "document_text": ("utf8", "size"),
    **{group: tuple(dims) for group, dims in packed.GROUPS.items()},
}
_ATTRIBUTES = ("model", "inference", "text_settings", "seed", "approximation")
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_tree(tree: xr.DataTree, path: PathLike, *, overwrite: bool) -> None:
    target = files.check_writable(path, overwrite=overwrite).resolve()
    model, documents = sharing.divide(packed.for_saving(priors.without_priors(tree)))
    beside = documents_path(target)
    if documents is None and _are_documents_of(beside, model):
        with files.atomic_write(target, overwrite=overwrite) as scratch:
            _write(model, scratch, FORMAT)
        return
    beside = files.check_writable(beside, overwrite=overwrite).resolve()
    with ExitStack() as stack:
        new_model, new_documents = stack.enter_context(files.scratch_beside(target)), None
        _write(model, new_model, FORMAT)
        files.finish(new_model, like=target)
        if documents is not None:
            new_documents = stack.enter_context(files.scratch_beside(beside))
            _write(documents, new_documents, _DOCUMENTS_FORMAT)
            files.finish(new_documents, like=beside if beside.exists() else target)
        try:
            for each in (target, beside):
                files.check_still_free(each, overwrite=overwrite)
            _replace_pair(new_model, target, new_documents, beside)
        except OSError as error:
            kept = new_model.replace(files.spare_path(target))
            if new_documents:
                new_documents.replace(documents_path(kept))
            raise files.not_replaced(error, target, kept) from error


def _write(tree: xr.DataTree, scratch: Path, kind: str) -> None:
    tree.attrs |= {"format": kind, "format_version": FORMAT_VERSION, _CHECKSUMS: "crc32"}
    # Python does the writing: HDF5 can crash when its own write meets a full disk.
    scratch.write_bytes(tree.to_netcdf(engine="h5netcdf"))
    append_checksums(scratch)


def _replace_pair(new_model: Path, target: Path, new_documents: Path | None, beside: Path) -> None:
    """Two renames are not one step, so the earlier documents wait aside until the model's is done.

    After a kill, `read_tree` finds them there.
    """
    aside = beside.with_name(f"{beside.name}.earlier-{uuid.uuid4().hex[:8]}")
    try:
        if beside.exists():
            beside.replace(aside)
        if new_documents:
            new_documents.replace(beside)
        new_model.replace(target)
    except BaseException:
        if new_model.exists():
            if new_documents and not new_documents.exists():
                beside.replace(new_documents)
            if aside.exists():
                aside.replace(beside)
        raise
    for earlier in _set_aside(beside):
        with suppress(OSError):
            earlier.unlink()


def _set_aside(beside: Path) -> list[Path]:
    real = beside.resolve()
    return sorted(real.parent.glob(f"{glob.escape(real.name)}.earlier-{'[0-9a-f]' * 8}"))


def _are_documents_of(path: Path, model: xr.DataTree) -> bool:
    with suppress(InputError), _opened(path, _DOCUMENTS_FORMAT) as documents:
        return documents.attrs[PAIR_ID] == model.attrs.get(PAIR_ID)
    return False


def read_tree(path: PathLike) -> xr.DataTree:
    source = Path(path).expanduser()
    with _opened(source, FORMAT) as opened:
        tree = opened.load()
    if PAIR_ID in tree.attrs:
        tree = _with_documents(tree, source)
    _check_complete(tree, source)
    packed.unpack(tree)
    return tree


def _with_documents(model: xr.DataTree, source: Path) -> xr.DataTree:
    beside = documents_path(source.resolve())
    if source.is_symlink() and not beside.exists():  # as where version control links every file
        beside = documents_path(source)
    if (aside := _set_aside(beside)) and not _are_documents_of(beside, model):
        for earlier in (path for path in aside if _are_documents_of(path, model)):
            warn(f"A save to {source} was cut short. Its documents are in {earlier}: save again.")
            beside = earlier
    if not beside.exists():
        model.attrs[MISSING_FILE] = str(beside)
        return model
    with _opened(beside, _DOCUMENTS_FORMAT) as documents:
        if documents.attrs[PAIR_ID] != model.attrs[PAIR_ID]:
            raise InputError(
                f"{beside} belongs to another fit than {source}: put the right file there, or move "
                "this one away to use the model alone."
            )
        return sharing.join(model, documents.load())


@contextmanager
def _opened(source: Path, kind: str) -> Iterator[xr.DataTree]:
    try:
        file = source.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from error
    try:
        # Given a path, xarray would reuse any handle on it, even to a file since replaced.
        with file:
            (checksums := Checksums(file)).verify(file)
            if not file.peek(len(_HDF5_SIGNATURE)).startswith(_HDF5_SIGNATURE):
                raise InputError(f"{source} is not a fit: give a netCDF file written by Fit.save.")
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
                _check_format(tree, source, kind)
                if tree.attrs.pop(_CHECKSUMS, None):
                    checksums.require()
                tree.attrs["format"] = FORMAT
                yield tree
    except (InputError, MemoryError):
        raise
    except Exception as error:  # HDF5 reports damage through many types
        raise InputError(
            f"{source} is cut short or damaged ({error}): copy it again, or fit again."
        ) from error


def _check_format(tree: xr.DataTree, source: Path, kind: str) -> None:
    found, version = tree.attrs.get("format"), tree.attrs.get("format_version")
    if found not in (FORMAT, _DOCUMENTS_FORMAT) or not isinstance(version, numbers.Integral):
        raise InputError(f"{source} was not written by ppl-topics: give a file from Fit.save.")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this ppl-topics reads up to "
            f"{FORMAT_VERSION}: upgrade ppl-topics."
        )
    if found != kind:
        raise InputError(
            f'{source} holds only a fit\'s documents: give the file without ".documents".'
            if kind == FORMAT
            else f"{source} is another fit, where this one's documents should be: move it away."
        )


def _check_complete(tree: xr.DataTree, source: Path) -> None:
    missing = [name for name in _ATTRIBUTES if name not in tree.attrs]
    optional = {group: x for group, x in _COMPLETE_IF_PRESENT.items() if group in tree.children}
    for group, names in (_REQUIRED | optional).items():
        present = tree[group].data_vars if group in tree.children else ()
        missing += [f"{group}/{name}" for name in names if name not in present]
    if missing:
        raise InputError(f"{source} lacks {', '.join(missing)}: use the file as Fit.save wrote it.")
