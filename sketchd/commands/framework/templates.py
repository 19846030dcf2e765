"""Templates: how an add creates the key that it finds missing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sketchd.commands.framework import parse
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import plan_of
from sketchd.commands.framework.defaults import BUILT_IN
from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.glob import compile_glob
from sketchd.sketches.core.contract import Plan
from sketchd.sketches.core.slices import MAX_SECONDS

MAX_TEMPLATES = 256


@dataclass(frozen=True)
class Template:
    words: tuple[bytes, ...]  # as they were given, the glob first
    matches: Callable[[bytes], object] = field(compare=False)
    family: str = field(compare=False)  # the creating command's group
    plan: Plan = field(compare=False)
    seconds: int = field(compare=False)  # a new key's TTL, or 0

    @staticmethod
    def of(words: list[bytes]) -> "Template":
        """Raises CommandError or SketchError."""
        glob, *creating = words
        seconds = 0
        if len(creating) > 1 and creating[-2].upper() == b"TTL":
            error = f"ERR TTL must be from 1 to {MAX_SECONDS} seconds"
            seconds = parse.integer_in(creating[-1], 1, MAX_SECONDS, error)
            del creating[-2:]
        creator, plan = plan_of(creating or [b""], "after its glob, a template", BUILT_IN, "guard")
        return Template(tuple(words), compile_glob(glob), creator.group, plan, seconds)


def first_match(templates: tuple[Template, ...], key: bytes, family: str | None) -> Template | None:
    for template in templates:
        if family in (None, template.family) and template.matches(key):
            return template
    return None


def required(call: Call, family: str, missing: str) -> Any:
    """As `Call.from_template`, in a family that has no default sketch."""
    sketch = call.from_template(family)
    if sketch is None:
        raise CommandError(missing)
    return sketch


def new_filter(call: Call, family: str, plan: Callable[[], Plan], is_asked_for: bool) -> Any:
    """By a template, or else the plan. Unless a capacity has asked for it, `auto-create` must."""
    if (sketch := call.from_template(family)) is not None:
        return sketch
    if not (is_asked_for or call.may_auto_create()):
        raise CommandError("ERR not found")
    return call.build(plan())
