"""Downloads a Hugging Face repository, or one file over HTTP, into a folder."""

from __future__ import annotations

import argparse
import errno
import hashlib
import json
import os
import re
import ssl
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from http.client import HTTPException, HTTPResponse, InvalidURL
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

PAUSES_S = (1, 2, 4, 8, 16)
LONGEST_PAUSE_S = 120
TIMEOUT_S = 60
AT_ONCE = 4
CHUNK = 2**20
T = TypeVar("T")


class Failure(Exception):
    """A cause and its fix. Trying again would not help."""


class Setback(Exception):
    def __init__(self, cause: str, pause_s: int = 0, advanced: bool = False) -> None:
        super().__init__(cause)
        self.pause_s, self.advanced = pause_s, advanced


@dataclass
class File:
    name: str
    url: str
    digest: str = ""
    """A SHA-256, or the SHA-1 by which git names the content."""


def say(line: str) -> None:
    sys.stderr.write(f"{line}\n")


def shown(url: str) -> str:
    """Without the query, which may be a signature."""
    return url.partition("?")[0]


def retried(url: str, attempt: Callable[[], T]) -> T:
    failures = 0
    while True:
        try:
            return attempt()
        except Setback as error:
            setback = error
        except (OSError, HTTPException) as error:
            setback = as_setback(url, getattr(error, "reason", None), error)
        failures = 0 if setback.advanced else failures
        if failures == len(PAUSES_S):
            raise Failure(
                f"cannot get {shown(url)} in {failures + 1} tries: {setback}",
                "check that the server is up and that pods can reach it; behind a proxy, set HTTPS_PROXY in `env`",
            )
        pause = min(max(PAUSES_S[failures], setback.pause_s), LONGEST_PAUSE_S)
        say(f"{shown(url)}: {setback}; trying again in {pause} s")
        time.sleep(pause)
        failures += 1


def as_setback(url: str, reason: object, error: Exception) -> Setback:
    if isinstance(reason, ssl.SSLCertVerificationError):
        raise Failure(
            f"the certificate for {shown(url)} is not trusted: {reason.verify_message}",
            "if your company signs it, name its certificate authority in `ca_bundle`",
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise Failure(f"the disk has no room for {shown(url)}", "narrow `include`, or use nodes with larger disks")
    if isinstance(error, InvalidURL):
        # Its text may quote a proxy's password.
        raise Failure(f"the address of {shown(url)}, or of the proxy, is malformed", "correct its host and port")
    return Setback(str(reason or error))


class Server:
    """The one origin that is given the credential."""

    def __init__(self, url: str, variable: str, prefix: str = "") -> None:
        self.origin, self.variable = urlsplit(url)[:2], variable
        if self.origin[0] not in ("http", "https") or "@" in self.origin[1]:
            raise Failure("the address is not HTTP, or holds a password", "correct it; credentials go in a `secret`")
        # A Secret made from a file often ends in a line break.
        credential = os.environ.get(variable, "").strip()
        if not re.fullmatch("[ -~]*", credential):
            raise Failure(f"{variable} cannot be sent in a header", "store it as one line of ASCII")
        self.authorization = prefix + credential if credential else ""
        # No redirect handler, as urllib's would pass the credential on.
        self.opener = OpenerDirector()
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
            self.opener.add_handler(handler)

    @contextmanager
    def get(self, url: str, start: int = 0, method: str = "GET") -> Iterator[tuple[HTTPResponse, dict[str, str]]]:
        """The last reply, and the commit and the digest if a hub named them on the way."""
        target = url
        facts: dict[str, str] = {}
        for _ in range(10):
            headers = {"User-Agent": "rayserve-infra", **({"Range": f"bytes={start}-"} if start else {})}
            if self.authorization and urlsplit(target)[:2] == self.origin:
                headers["Authorization"] = self.authorization
            request = Request(quote(target, safe="%/:?#[]@!$&'()*+,;="), headers=headers, method=method)
            with self.opener.open(request, timeout=TIMEOUT_S) as reply:
                moved = reply.status in (301, 302, 303, 307, 308) and reply.headers["Location"]
                if commit := reply.headers["X-Repo-Commit"]:
                    tag = reply.headers["X-Linked-Etag"] or (None if moved else reply.headers["ETag"])
                    facts = {"commit": commit, "digest": facts.get("digest") or as_digest(tag)}
                if moved and facts and method == "HEAD":
                    # The hub has named the commit, and its storage has nothing to add.
                    yield reply, facts
                    return
                if not moved:
                    if not (reply.status == 200 or (start and reply.status in (206, 416))):
                        raise self.refusal(url, reply)
                    yield reply, facts
                    return
            target = urljoin(target, moved)
            if urlsplit(target).scheme not in ("http", "https"):
                break
        raise Failure(f"{shown(url)} redirects without end, or away from HTTP", "check `source` and `endpoint`")

    def refusal(self, url: str, reply: HTTPResponse) -> Exception:
        if reply.status in (408, 429) or reply.status >= 500:
            pause = reply.headers.get("Retry-After", "")
            return Setback(f"HTTP {reply.status}", int(pause) if pause.isdecimal() else 0)
        fix = "check the names in `source`, `include` and `endpoint`"
        if reply.status in (401, 403):
            fix = f"if `source` is right, give a `secret` with the key {self.variable}"
            if self.authorization:
                fix = f"if `source` is right, check that {self.variable} is valid and may read it"
            if reply.headers["X-Error-Code"] == "GatedRepo":
                fix += "; its account must have accepted this model's terms"
        return Failure(f"{shown(url)} answers HTTP {reply.status}", fix)


def as_digest(tag: str | None) -> str:
    found = re.fullmatch(r'"?([0-9a-f]{40}|[0-9a-f]{64})"?', tag or "")
    return found[1] if found else ""


def digest_of(path: Path, like: str) -> str:
    state = hashlib.sha256()
    if len(like) == 40:
        state = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
    with path.open("rb") as content:
        while chunk := content.read(CHUNK):
            state.update(chunk)
    return state.hexdigest()


def transfer(server: Server, file: File, part: Path) -> None:
    # Only a digest can show that two pieces belong together.
    start = part.stat().st_size if file.digest and part.exists() else 0
    with server.get(file.url, start) as (reply, facts):
        file.digest = file.digest or facts.get("digest", "")
        resumed, length = reply.status != 200, reply.length
        # 416 says that nothing is left to send.
        if reply.status != 416:
            with part.open("ab" if resumed else "wb") as output:
                while chunk := reply.read1(CHUNK):
                    output.write(chunk)
            if reply.length:
                size = part.stat().st_size
                raise Setback(f"the download was cut after {size} bytes", advanced=resumed and size > start)
    if file.digest and (actual := digest_of(part, file.digest)) != file.digest:
        part.unlink()
        cause = f"has the checksum {actual}, not {file.digest}"
        if resumed or length is None:
            raise Setback(f"it {cause}")
        raise Failure(f"{shown(file.url)} {cause}", "if the file was meant to change, update `sha256` or the revision")


def fetch(server: Server, file: File, folder: Path, fixed: bool) -> None:
    if {"", ".", ".."} & set(file.name.split("/")) or "\0" in file.name:
        raise Failure(f"{file.name!r} is not the name of a file inside {folder}", "check `source` and `endpoint`")
    target = folder / file.name
    # A file gets its name only when it is whole.
    if target.is_file() and (digest_of(target, file.digest) == file.digest if file.digest else fixed):
        say(f"{target} is already there")
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(f".{hashlib.sha256(file.name.encode()).hexdigest()[:16]}.part")
    retried(file.url, partial(transfer, server, file, part))
    part.replace(target)
    say(f"{target}: {target.stat().st_size} bytes")


def listing(server: Server, url: str) -> dict[str, str]:
    """The digest of each file, by name."""

    def page(url: str) -> tuple[dict[str, str], str]:
        with server.get(url) as (reply, _):
            following = re.search(r'<([^>]+)>;\s*rel="?next', reply.headers.get("Link", ""))
            try:
                entries = [entry for entry in json.load(reply) if entry["type"] == "file"]
                found = {entry["path"]: as_digest((entry.get("lfs") or entry).get("oid")) for entry in entries}
            except (ValueError, LookupError, TypeError):
                fix = "check `endpoint`, or name each file in `include`, which needs no list"
                raise Failure(f"{shown(url)} does not give a list of files", fix) from None
        return found, urljoin(url, following[1]) if following else ""

    digests: dict[str, str] = {}
    while url:
        found, url = retried(url, partial(page, url))
        digests.update(found)
    return digests


def hub_files(server: Server, endpoint: str, source: str, include: list[str]) -> list[File]:
    repository, _, revision = source.removeprefix("hf://").partition("@")
    if not revision:
        raise Failure(f"{source} names no revision", "write it as hf://ORG/REPO@REVISION")

    def url(name: str) -> str:
        return f"{endpoint}/{repository}/resolve/{quote(revision, safe='')}/{quote(name)}"

    def commit_of(name: str) -> str:
        with server.get(url(name), method="HEAD") as (_, facts):
            return facts.get("commit", revision)

    digests = dict.fromkeys(include, "")
    if not include or re.search("[*?]", "".join(include)):
        listed = listing(server, f"{endpoint}/api/models/{repository}/tree/{quote(revision, safe='')}?recursive=true")
        digests = {}
        for pattern in include or ["*"]:
            matches = {name: digest for name, digest in listed.items() if fnmatchcase(name, pattern)}
            if not matches:
                raise Failure(f"{source} has no file that matches `{pattern}`", "correct `source` or `include`")
            digests.update(matches)
    if not is_fixed(source):
        # A branch may move between two files.
        first = next(iter(digests))
        revision = retried(url(first), partial(commit_of, first))
        say(f"{source} is at {revision}")
    return [File(name, url(name), digest) for name, digest in digests.items()]


def is_fixed(source: str) -> bool:
    return bool(re.search("@[0-9a-f]{40}$", source))


def plan(options: argparse.Namespace) -> tuple[Server, list[File]]:
    if options.sha256:
        server = Server(options.source, "HTTP_AUTHORIZATION")
        name = unquote(urlsplit(options.source).path.rpartition("/")[2]).rpartition("/")[2]
        return server, [File(name, options.source, options.sha256.lower())]
    if not options.source.startswith("hf://"):
        raise Failure("the source is not a Hugging Face address", "start it with hf://, or correct its `kind`")
    endpoint = (options.endpoint or os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    server = Server(endpoint, "HF_TOKEN", "Bearer ")
    return server, hub_files(server, endpoint, options.source, options.include)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sha256")
    parser.add_argument("--endpoint")
    parser.add_argument("--include", action="append", default=[])
    options = parser.parse_args()
    try:
        server, files = plan(options)
        pool = ThreadPoolExecutor(AT_ONCE)
        jobs = [pool.submit(fetch, server, file, options.folder, is_fixed(options.source)) for file in files]
        for job in as_completed(jobs):
            job.result()
    except Failure as failure:
        say("error: {}\nhelp: {}".format(*failure.args))
        # An ordinary exit would wait for the other downloads.
        os._exit(1)


if __name__ == "__main__":
    main()
