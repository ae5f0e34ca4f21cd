"""A static index in an S3 bucket. Every write is conditional, so publishers need no lock."""

import base64
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from tfwheel.errors import PublishError, UsageError
from tfwheel.fetch.web import without_credentials
from tfwheel.files import CHUNK
from tfwheel.pack import Wheel
from tfwheel.publish.store import Overtaken, Stored, changed_while_copied

PUBLIC_URL = "TFWHEEL_INDEX_PUBLIC_URL"
CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".json": "application/json"}
PAGE = "index.html"


class _Absent(Exception):
    pass


class Bucket:
    """Credentials, region and endpoint come from AWS's own settings."""

    is_shared = True

    def __init__(self, address: str) -> None:
        self._name, _, prefix = address.removeprefix("s3://").partition("/")
        if not self._name or "@" in self._name:
            remedy = "Write s3://BUCKET/PREFIX, and give credentials in AWS's own settings."
            raise UsageError("INDEX names no bucket, or holds credentials.", remedy)
        if "{" in prefix:
            remedy = "Leave them out: it keeps each channel and stack in a folder of its own."
            raise UsageError("An S3 index takes no {channel} or {stack}.", remedy)
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        try:
            import boto3
        except ImportError:
            remedy = "Install tfwheel's `s3` extra. In a checkout, run `make tools INDEX=s3://`."
            raise UsageError("An S3 index needs boto3.", remedy) from None
        with self._explained():
            self._client = boto3.client("s3")

    def __str__(self) -> str:
        return f"s3://{self._name}/{self._prefix}".rstrip("/")

    def url(self, key: str) -> str:
        endpoint = without_credentials(self._client.meta.endpoint_url).rstrip("/")
        root = os.environ.get(PUBLIC_URL) or f"{endpoint}/{self._name}/{quote(self._prefix)}"
        return f"{root.rstrip('/')}/{key}"

    @contextmanager
    def changing(self) -> Iterator[None]:
        # Some servers accept a condition and ignore it, and would lose releases without a word.
        probe = ".conditional-writes"
        with suppress(Overtaken):
            self._put(probe, b"", IfNoneMatch="*")
        for condition in ({"IfNoneMatch": "*"}, {"IfMatch": f'"{"0" * 32}"'}):
            with suppress(Overtaken):
                self._put(probe, b"", **condition)
                problem = f"{self} ignores conditional writes, so publishers could undo each other."
                raise PublishError(problem, "Upgrade that server, or publish to a folder.")
        yield

    def names_in(self, folder: str) -> list[str]:
        prefix = f"{self._prefix}{folder}/"
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._name, Prefix=prefix, Delimiter="/"
            )
            keys = list(pages.search("[Contents[].Key, CommonPrefixes[].Prefix][]"))
        return sorted({key.removeprefix(prefix).rstrip("/") for key in keys if key} - {""})

    def read(self, key: str) -> Stored | None:
        stored = self._read(key)
        if stored and (alias := _alias_of(key)):
            # A page counts as whole only with its second copy, and both tags guard its write.
            other = self._read(alias)
            content = stored.content if other and other.content == stored.content else b""
            return Stored(content, f"{stored.tag} {other.tag if other else ''}")
        return stored

    def write(self, key: str, content: bytes, *, over: Stored | None) -> None:
        tag, _, alias_tag = (over.tag if over else "").partition(" ")
        self._put(key, content, **_condition(tag))
        if alias := _alias_of(key):
            if over is None and (left := self._read(alias)):
                alias_tag = left.tag
            self._put(alias, content, **_condition(alias_tag))

    def sha256(self, key: str) -> str | None:
        digest = hashlib.sha256()
        with suppress(_Absent), self._explained():
            for chunk in self._get(key)["Body"].iter_chunks(CHUNK):
                digest.update(chunk)
            return digest.hexdigest()
        return None

    def add_wheel(self, key: str, wheel: Wheel, *, replace: bool) -> None:
        options = {"ChecksumSHA256": base64.b64encode(bytes.fromhex(wheel.sha256)).decode()}
        with wheel.path.open("rb") as stream:
            try:
                self._put(key, stream, **options, **({} if replace else _condition("")))
            except PublishError as error:
                if "Digest" in error.problem or "Checksum" in error.problem:
                    raise changed_while_copied(wheel) from None
                raise

    def local_copy(self, key: str, scratch: Path) -> Path:
        (path := scratch / key).parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            with suppress(_Absent), self._explained():
                body = self._get(key)["Body"]
                with path.open("wb") as copy:
                    shutil.copyfileobj(body, copy, CHUNK)
        return path

    def _get(self, key: str) -> Any:
        return self._client.get_object(Bucket=self._name, Key=self._prefix + key)

    def _read(self, key: str) -> Stored | None:
        with suppress(_Absent), self._explained():
            reply = self._get(key)
            return Stored(reply["Body"].read(), reply["ETag"])
        return None

    def _put(self, key: str, body: Any, **options: str) -> None:
        suffix = ".html" if key.endswith("/") else PurePosixPath(key).suffix
        forever = key.endswith((".whl", ".metadata"))
        try:
            with self._explained():
                self._client.put_object(
                    Bucket=self._name,
                    Key=self._prefix + key,
                    Body=body,
                    ContentType=CONTENT_TYPES.get(suffix, "application/octet-stream"),
                    CacheControl="max-age=31536000, immutable" if forever else "no-cache",
                    **options,
                )
        except _Absent:
            raise Overtaken(f"{key} was deleted from {self} meanwhile.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if code == "NoSuchKey":
                raise _Absent from None
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise Overtaken(f"Other publishers keep changing {self}.", "Try again.") from None
            remedy = "Check that the bucket exists, and that you may list, get and put its objects."
            raise PublishError(f"{self} refused {error.operation_name}: {code}.", remedy) from None
        except (BotoCoreError, ValueError) as error:
            problem = without_credentials(f"Cannot use {self}: {error}")
            remedy = "Check AWS's settings: credentials, region and AWS_ENDPOINT_URL."
            raise PublishError(problem, remedy) from None


def _alias_of(key: str) -> str | None:
    """pip asks for `simple/keras/`, and a bucket has no index pages, so that is a key too."""
    return key.removesuffix(PAGE) if "/simple/" in key and key.endswith(f"/{PAGE}") else None


def _condition(tag: str) -> dict[str, str]:
    return {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
