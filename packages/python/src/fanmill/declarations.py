"""What a custom column can tell Fanmill beyond what Data Designer's decorator takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args, get_origin

_Declared = TypeVar("_Declared")
_ATTRIBUTE = "fanmill_declaration"
_NAMES = {str: "string", int: "int", float: "float", bool: "bool"}


@dataclass(frozen=True)
class Declaration:
    type: Any = "json"
    side_effect_types: Mapping[str, Any] = field(default_factory=dict)
    version: str | None = None


def declare(
    type: Any = "json", *, side_effects: Mapping[str, Any] | None = None, version: str | None = None
) -> Callable[[_Declared], _Declared]:
    """Decorates a custom column's function, an installed column plugin's generator class, or for `version` a validator.

    Args:
        type: `str`, `int`, `float`, `bool`, `list[T]`, or a dict of types for a struct. An undeclared column holds
            anything, and is stored as JSON text.
        side_effects: The types of its side-effect columns.
        version: Lets `reuse_from` take its cells from an earlier run. Change it when the function changes.
    """
    side_effect_types = {name: _spec_of(declared) for name, declared in (side_effects or {}).items()}
    declaration = Declaration(_spec_of(type), side_effect_types, version)

    def decorate(declared: _Declared) -> _Declared:
        setattr(declared, _ATTRIBUTE, declaration)
        return declared

    return decorate


def declaration_of(declared: object) -> Declaration:
    return getattr(declared, _ATTRIBUTE, Declaration())


def _spec_of(declared: Any) -> Any:
    """The type as the engine spells it. The engine checks the names."""
    if isinstance(declared, str):
        return declared
    if isinstance(declared, Mapping):
        return {name: _spec_of(inner) for name, inner in declared.items()}
    if get_origin(declared) is list:
        return [_spec_of(get_args(declared)[0])]
    if isinstance(declared, type) and declared in _NAMES:
        return _NAMES[declared]
    raise TypeError(
        f'{declared!r} is not a column type. Use str, int, float, bool, list[T], a dict of types, or "json".'
    )
