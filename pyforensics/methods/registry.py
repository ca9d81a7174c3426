"""The one list of methods. Names, captions, options and the command line's choices all come from it."""

from __future__ import annotations

from typing import Any

from pyforensics.methods.base import Method, Option
from pyforensics.methods.comprint import Comprint
from pyforensics.methods.context import Context
from pyforensics.methods.copy_move import CopyMove
from pyforensics.methods.sisl import Sisl
from pyforensics.models import CHECK_KINDS

METHODS: dict[str, type[Method]] = {method.name: method for method in (Sisl, Comprint, CopyMove, Context)}


def register(method: type[Method]) -> type[Method]:
    """Adds a method from outside this package. Also works as a class decorator."""
    if method.name in METHODS or method.name in ("fusion", *CHECK_KINDS):
        raise ValueError(f"the name {method.name!r} is taken")
    METHODS[method.name] = method
    return method


def method_options() -> dict[str, Option]:
    return {option.name: option for method in METHODS.values() for option in method.options}


def checked_options(given: dict[str, Any]) -> dict[str, Any]:
    """Every method's options, with the defaults for those not given."""
    known = method_options()
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"no method has the option {name!r}")
        if known[name].choices and value not in known[name].choices:
            raise ValueError(f"{name} must be one of {known[name].choices}")
    return {name: given.get(name, option.default) for name, option in known.items()}
