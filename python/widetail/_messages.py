"""Turns the library's messages, which name flags and commands, into ones that name keywords."""

import re
import sys
import warnings
from collections.abc import Collection, Iterable
from types import FrameType


class WidetailWarning(UserWarning):
    """Something that a reader of the results should know."""


# An expression such as `x--x` is the user's text, and no flag.
_FLAG = re.compile(r"(?<![^\s(])--([a-z]+(?:-[a-z]+)*)(?![\w(^*])")
_COMMAND = re.compile(r"`widetail (devices|merge|report|resume)(?: --(\w+))?`")
_WITH_VALUE = re.compile(
    r"`(classes|model|sigma|backend)` (all|none|rfm-tuned|rfm-best|critical|cpu)\b"
)


def respelled(text: str) -> str:
    text = _COMMAND.sub(lambda m: f"`widetail.{m[1]}({m[2] + '=…' if m[2] else ''})`", text)
    text = _FLAG.sub(lambda match: f"`{match[1].replace('-', '_')}`", text)
    text = _WITH_VALUE.sub(r"`\1='\2'`", text)
    return text.replace("`lambda`", "`lambda_`")


def unstored(warning: str) -> str:
    """Only a stored run can be resumed."""
    needs_folder = _COMMAND.search(warning) and "`widetail devices" not in warning
    return f"{warning}, if the run is given `out`" if needs_folder else warning


def naming_a_keyword(message: str, given: Collection[str]) -> str:
    """Says whose fault it is, where the library speaks only of a thing."""
    if re.search(r"`\w+`", message):
        return message
    suspects = {
        "teacher": "activation",
        "activation": "activation|Hermite",
        "labels": "label",
        "label_column": "label",
        "spike": "spikes",
        "out": "output folder|cannot lock",
        "folder": "",
        "folders": "",
        "inputs": "",
        "against": "",
    }
    named = [name for name, sign in suspects.items() if name in given and re.search(sign, message)]
    return f"{' or '.join(f'`{name}`' for name in named)}: {message}" if named else message


def warn(messages: Iterable[str]) -> None:
    """Each warning points at the first line outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(respelled(message), WidetailWarning, stacklevel=level)
