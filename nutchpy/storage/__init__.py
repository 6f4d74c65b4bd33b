"""A crawl's files: immutable data, and the commit records that publish it."""

import os

from nutchpy.errors import UsageError, require_extra
from nutchpy.storage.local import LocalStore
from nutchpy.storage.store import Store


def open_store(directory: str) -> Store:
    if directory.lower().startswith("s3://"):
        require_extra("s3", "boto3", "--dir s3://")
        from nutchpy.storage.s3 import S3Store

        return S3Store.at(directory)
    if "://" in directory:
        raise UsageError(f"`directory={directory!r}`: give a folder's path, or s3://bucket/prefix.")

    return LocalStore(os.path.abspath(os.path.expanduser(directory)))
