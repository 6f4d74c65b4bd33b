"""Java's regular expressions and replacements, as Python's."""

import re
import string
import warnings

_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\[pP]\{\w+\}|\\k<\w+>|\\x\{[0-9a-fA-F]+\}|\\.|\(\?[a-zA-Z-]+\)|\(\?<(?=\w)|.",
    re.DOTALL,
)
_CLASSES = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "L": "a-zA-Z",  # a normalised URL is ASCII
    "Digit": "0-9",
    "N": "0-9",
    "Alnum": "a-zA-Z0-9",
    "XDigit": "0-9a-fA-F",
    "Punct": re.escape(string.punctuation),
    "Space": r"\s",
    "Blank": r" \t",
    "ASCII": r"\x00-\x7f",
}
_ESCAPES = {r"\z": r"\Z", r"\Z": "$", "(?<": "(?P<"}


def python_pattern(java: str) -> str:
    """Flags become groups, so the result can stand inside another. Raises `ValueError`."""
    pieces: list[str] = []
    flags: list[list[str]] = [[]]  # those that were switched on within each open group
    in_class = False
    for token in _TOKEN.findall(java):
        if in_class and (token == "[" or token == "&" == pieces[-1]):
            raise ValueError("Python has no classes within classes")
        if token.startswith(("\\", "(?<")) and not (in_class and token == "(?<"):
            if token == "(?<":
                flags.append([])
            pieces.append(_escape(token, in_class))
        elif in_class or token == "[":
            in_class = token != "]" or pieces[-1] == "[" or pieces[-2:] == ["[", "^"]
            pieces.append(token)
        elif token.startswith("(?"):
            flags[-1] = [*flags[-1], f"{token[:-1]}:"]
            pieces.append(flags[-1][-1])
        elif token == "|":
            pieces += [")" * len(flags[-1]), token, *flags[-1]]
        elif token == ")" and len(flags) > 1:
            pieces.append(")" * (len(flags.pop()) + 1))
        else:
            if token == "(":
                flags.append([])
            pieces.append(token)
    pattern = "".join(pieces) + ")" * len(flags[0])
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None
    return pattern


def _escape(token: str, in_class: bool) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token.startswith(r"\k<"):
        return f"(?P={token[3:-1]})"
    if token.startswith(r"\x{"):
        return re.escape(chr(min(int(token[3:-1], 16), 0x10FFFF)))
    members = _CLASSES.get("Blank" if token == r"\h" else token[3:-1])
    if members and not (in_class and token[1] == "P"):
        return members if in_class else f"[{'^' if token[1] == 'P' else ''}{members}]"
    return _ESCAPES.get(token, token)


def python_replacement(java: str, pattern: str) -> str:
    groups = re.compile(pattern).groups

    def translate(match: re.Match[str]) -> str:
        if match["literal"] is not None:
            return match["literal"].replace("\\", "\\\\")
        if match["name"]:
            return rf"\g<{match['name']}>"
        if not (digits := match["number"]):
            raise ValueError("a $ must be followed by a group's number")
        # Java takes as many digits as still name a group.
        length = max(n for n in range(1, len(digits) + 1) if n == 1 or int(digits[:n]) <= groups)
        return rf"\g<{digits[:length]}>{digits[length:]}"

    parts = r"\\(?P<literal>.)|\$\{(?P<name>\w+)\}|\$(?P<number>[0-9]{0,9})"
    replacement = re.sub(parts, translate, java)
    try:
        re.sub(pattern, replacement, "")
    except (re.error, IndexError) as error:
        raise ValueError(str(error)) from None
    return replacement
