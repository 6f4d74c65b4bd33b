"""The choices that `Crawl`'s methods take, and a check of arguments against annotations."""

import inspect
import numbers
import types
import typing
from collections.abc import Callable
from functools import wraps
from typing import IO, Any, Literal

from nutchpy.errors import UsageError

Part = Literal[
    "crawl_generate", "crawl_fetch", "content", "crawl_parse", "parse_data", "parse_text"
]
TableName = Literal["crawldb", "linkdb", "hostdb", Part]
ListName = Literal[
    "frontier", "visited", "failures", "files", "seeds", "held", "sites", "inlinks", "outlinks"
]
ExportFormat = Literal["jsonl", "json", "csv", "parquet", "warc", "files", "markdown"]
StatusName = Literal[
    "unfetched",
    "fetched",
    "notmodified",
    "redir_temp",
    "redir_perm",
    "gone",
    "duplicate",
    "robots_denied",
    "failed",
]


def with_checked_arguments[C: type](cls: C) -> C:
    """Make a class's public methods raise `UsageError` for a value of the wrong type or choice."""
    for name, method in list(vars(cls).items()):
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, _checked(method))
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: object, **options: object) -> object:
        names = method.__code__.co_varnames[: method.__code__.co_argcount]
        for name, value in (dict(zip(names, arguments, strict=False)) | options).items():
            hint = method.__annotations__.get(name)
            if hint and not _fits(value, hint):
                raise UsageError(
                    f"`{name}={repr(value)[:80]}` is wrong. It takes {_describe(hint)}."
                )
        return method(*arguments, **options)

    return call


def _fits(value: object, hint: Any) -> bool:
    kind = typing.get_origin(hint) or hint
    if kind in (typing.Union, types.UnionType):
        return any(_fits(value, choice) for choice in typing.get_args(hint))
    if kind is Literal:
        return value in typing.get_args(hint)
    if kind is int:
        return hasattr(value, "__index__")
    if kind is float:
        return isinstance(value, numbers.Real)
    if kind is IO:
        return hasattr(value, "write")
    if kind is bool or getattr(kind, "_is_protocol", False):
        return True
    return isinstance(value, kind)


def _describe(hint: Any) -> str:
    kind = typing.get_origin(hint) or hint
    if kind in (typing.Union, types.UnionType):
        return " or ".join(dict.fromkeys(map(_describe, typing.get_args(hint))))
    if kind is Literal:
        return "one of " + ", ".join(typing.get_args(hint))
    return "None" if kind is types.NoneType else str(kind.__name__)
