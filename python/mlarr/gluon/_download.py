"""Fetching a file, which appears whole and checked or not at all."""

from __future__ import annotations

import hashlib
import os
import posixpath
import sys
import time
import urllib.parse
import warnings
from collections.abc import Iterator

from mlarr import error
from mlarr._core import files
from mlarr._core.arguments import check_choice

_TIMEOUT_SECONDS = 60
_CHUNK_SIZE = 1 << 20


def check_sha1(filename: files.Path, sha1_hash: str) -> bool:
    """Whether the file has this SHA-1, in hexadecimal."""
    with files.reading(filename) as file:
        return hashlib.file_digest(file, "sha1").hexdigest() == sha1_hash.lower()  # type: ignore[call-overload]


def replace_file(src: files.Path, dst: files.Path) -> None:
    """Rename `src` to `dst` in one step, whether or not that exists."""
    try:
        os.replace(src, dst)
    except OSError as cause:
        raise error.OSError(cause.errno, cause.strerror, src, None, dst) from None


def download(
    url: str,
    path: files.Path | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Save an http, https or file URL at `path`, a file or a folder, and return the file's path.

    A file that is there already is kept, unless `overwrite` is set or it lacks the `sha1_hash`.
    A transfer that breaks off is tried `retries` more times.
    """
    parts = urllib.parse.urlsplit(url)
    check_choice(parts.scheme, ("http", "https", "file"), "download", "the URL's scheme")
    if retries < 0:
        raise error.ValueError(f"download: retries must not be negative, got {retries}")
    target = "" if path is None else os.path.expanduser(files.as_path(path, "download", "path"))
    if not os.path.basename(target) or os.path.isdir(target):
        name = posixpath.basename(urllib.parse.unquote(parts.path))
        if name in ("", ".", ".."):
            raise error.ValueError(f"download: {url!r} names no file; give one as path")
        target = os.path.join(target, name)
    if not verify_ssl:
        warnings.warn("Unverified HTTPS request: anyone on the way can swap the file", stacklevel=2)
    if (
        not overwrite
        and os.path.isfile(target)
        and (not sha1_hash or check_sha1(target, sha1_hash))
    ):
        return target

    os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
    print(f"downloading {url} to {target}", file=sys.stderr)
    for attempt in range(retries + 1):
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
            break
        except _Failure as failure:
            if failure.is_final or attempt == retries:
                raise error.OSError(f"download: cannot fetch {url}: {failure}") from None
            time.sleep(min(0.1 * 2**attempt, 5))
    return target


class _Failure(Exception):
    def __init__(self, reason: object, is_final: bool = False) -> None:
        super().__init__(reason)
        self.is_final = is_final


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    digest = hashlib.sha1()
    with files.replacing(target) as file:
        for chunk in _chunks(url, verify_ssl):
            digest.update(chunk)
            file.write(chunk)
        if sha1_hash and digest.hexdigest() != sha1_hash.lower():
            raise _Failure(f"its SHA-1 is {digest.hexdigest()}, not {sha1_hash}", is_final=True)


def _chunks(url: str, verify_ssl: bool) -> Iterator[bytes]:
    # These take longer to import than the rest of Gluon.
    import http.client
    import ssl
    import urllib.error
    import urllib.request

    context = None
    if not verify_ssl:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS, context=context) as response:
            yield from iter(lambda: response.read(_CHUNK_SIZE), b"")
            # Reading in chunks does not notice a connection that ends early.
            if missing := getattr(response, "length", None):
                raise _Failure(f"the last {missing} bytes did not arrive")
    except urllib.error.HTTPError as cause:
        raise _Failure(cause, is_final=cause.code < 500 and cause.code not in (408, 429)) from None
    except (OSError, http.client.HTTPException) as cause:
        raise _Failure(getattr(cause, "reason", cause), is_final=url.startswith("file:")) from None
