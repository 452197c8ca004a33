"""Reading files within a limit, decoding them, and replacing them all at once."""

import codecs
import gc
import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ifthen.errors import InputError, LimitError, OutputError

FilePath = str | os.PathLike[str]

SAVE_AS_UTF8 = "Save the file again with the encoding UTF-8."
KINDS_READ = (
    "ifthen reads models (.ifthen), networks (.bif, .xmlbif, .net, .oobn, .xdsl, .dne, .uai) and tables "
    "(.csv, .tsv, .xlsx, .xls, .ods, .parquet), each also with .gz."
)

_HELD_UNMEASURED = 2**29  # bytes; a file that unpacks to more is measured first, and then read again
# Offered more code pages, a detector misreads short Western files.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
# The inside of a run of ASCII. Keywords and numbers say nothing of the encoding, and drown the names that do.
_FILLER = re.compile(rb"(?<=.{4}[\x01-\x7f]{4})[\x01-\x7f]+(?=[\x01-\x7f]{4})", re.DOTALL)
# Other programs' own files, which have no media type.
_FOREIGN = {
    **dict.fromkeys((".rda", ".rdata", ".rds"), "an R data file"),
    **dict.fromkeys((".sav", ".zsav"), "an SPSS data file"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS data file"),
    ".dta": "a Stata data file",
    ".neta": "in Netica's binary format",
    ".hkb": "in Hugin's binary format",
}
_MEDIA_TYPES = {
    r"/pdf": "a PDF document",
    r"^image/": "an image",
    r"^(audio|video)/": "a recording",
    r"spreadsheet|excel": "a workbook under another suffix",
    r"parquet": "a Parquet table under another suffix",
    r"document": "an office document",
    r"sqlite": "a database",
    r"zip|tar\b|rar\b|7z|xz|zstd": "an archive",
}


def read_bytes(path: FilePath, limit: int) -> bytes:
    """A file's content, decompressed if it is gzip. `limit` bounds the bytes after decompression."""
    try:
        with Path(path).open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            stored = os.fstat(file.fileno()).st_size
            require_size(path, stored, limit)
            # Asking for the whole limit at once would reserve that much memory for the smallest file.
            chunks, size = [], 0
            for chunk in iter(partial(stream.read, max(stored + 1, 2**16)), b""):
                require_size(path, size := size + len(chunk), limit)
                if size <= max(stored, _HELD_UNMEASURED) or not file.seekable():
                    chunks.append(chunk)
            if size == sum(map(len, chunks)):
                return b"".join(chunks)
            chunks.clear()
            stream.seek(0)
            return stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: its gzip compression is damaged ({error}).") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {_cause(error)}.") from None


def require_size(path: FilePath, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"{path} is too large: the limit is {limit:,} bytes, after any decompression.")


def encoding_of(data: bytes, path: FilePath) -> str:
    """The codec of a model, network or table. A file that is not text is refused by its kind."""
    import chardet

    if foreign := _FOREIGN.get(plain_suffix(path)):
        raise InputError(f"{path} is {foreign}.", hint=KINDS_READ)
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    if encoding := found["encoding"]:
        return "utf-8" if encoding == "ascii" else codecs.lookup(encoding).name
    kinds = (kind for pattern, kind in _MEDIA_TYPES.items() if re.search(pattern, found["mime_type"] or ""))
    raise InputError(f"{path} is {next(kinds, 'not text: it holds control characters')}.", hint=KINDS_READ)


def decoded(data: bytes, path: FilePath, declared: str = "", errors: str = "strict") -> tuple[str, str]:
    """The text of a model or network, without its byte-order mark, and its codec."""
    encoding = declared or encoding_of(_FILLER.sub(b"", data), path)
    try:
        return data.decode(encoding, errors), encoding
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not valid {encoding} text (see line {line}).", hint=SAVE_AS_UTF8
        ) from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """A reader makes millions of objects and no garbage, and searching them for cycles would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def plain_suffix(path: FilePath) -> str:
    """The ending that gives a file's format: in lower case, and without a last .gz."""
    return os.path.splitext(str(path).lower().removesuffix(".gz"))[1]  # noqa: PTH122 (a tenth of Path's time)


def read_text(path: FilePath, limit: int) -> str:
    """A file's text, without its byte-order mark."""
    return decoded(read_bytes(path, limit), path)[0]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a path, with the same suffixes, that takes the place of `path` if the block succeeds.

    A file that exists keeps its permissions, and a symbolic link is followed.
    """
    target = Path(os.path.realpath(path))
    # Not in a temporary folder: on Windows, a file made there keeps that folder's owner-only rights.
    draft = target.parent / f".ifthen-{os.urandom(8).hex()}{''.join(Path(path).suffixes[-2:])[-40:]}"
    try:
        if (exists := target.exists()) and not (target.is_file() and os.access(target, os.W_OK)):
            cause = "it is read-only" if target.is_file() else "it is not an ordinary file"
            raise OutputError(f"Cannot write {path}: {cause}.")
        try:
            if exists:
                draft.touch(0o600, exist_ok=False)  # the file that it replaces may be private
            yield draft
            if exists:
                with draft.open("r+b") as file:  # the old content goes only once the new is on the disk
                    os.fsync(file.fileno())
                shutil.copymode(target, draft)
            draft.replace(target)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).lower()
