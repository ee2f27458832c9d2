"""A Karta's components, and whether it is valid."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from grouper.api import Fields, Object

SPEC_DEFINITIONS = ("podTemplateSpecPath", "podSpecPath", "fragmentedPodSpecDefinition")
MAX_COMPONENT_DEPTH = 32
MAX_COMPONENTS = 256  # sizing and placing take time with the square of it

_FORBIDDEN = re.compile(
    r"\.\.|(?<![=!<>])=(?!=)|(?<![\w.$])(?:del|range|paths|recurse|walk|repeat|import|include)\b(?!\s*:)"
)
_BELOW_SPEC = re.compile(
    r'\.(?:spec|metadata\.(?:labels|annotations|name))\b(?:\.\w+|\.?\[(?:\d*|"[^"\\]*")\]|\?)*+\s*(?://\s*\d+\s*)?(?:$|\|)'
)
_METADATA_PATH = re.compile(r'\.metadata\.(labels|annotations)(?:\.(\w+)|\.?\["([^"\\]*)"\]|\."([^"\\]*)")')


@dataclass(frozen=True, eq=False)
class Component:
    name: str
    parent: str
    fields: Fields

    @property
    def bears_pods(self) -> bool:
        return any(self.fields.has(f"specDefinition.{form}") for form in SPEC_DEFINITIONS)


class Definition:
    """Raises InvalidWorkload for a Karta that is not valid, bar expressions that do not compile."""

    def __init__(self, karta: Object) -> None:
        self.karta = karta
        self.instructions = karta.part("spec.optimizationInstructions.gangScheduling")
        structure = karta.part("spec.structureDefinition")
        listed = [structure.part("rootComponent"), *structure.parts("childComponents")]
        if len(listed) > MAX_COMPONENTS:
            raise structure.invalid("childComponents", f"makes {len(listed)} components; keep to {MAX_COMPONENTS}")
        self.components: dict[str, Component] = {}
        for fields in listed:
            component = Component(fields.text("name", required=True), fields.text("ownerRef"), fields)
            if self.components.setdefault(component.name, component) is not component:
                raise fields.invalid("name", "is used twice; make it unique")
        self.root = next(iter(self.components.values()))
        self.is_scaled = any(fields.has("scaleDefinition") for fields in listed)
        self._check_structure()
        self.uncompiled = sorted({*_expressions(structure.data), *_expressions(self.instructions.data)}, reverse=True)
        """The expressions that are not yet known to compile."""
        self.may_size_by_status = not all(map(_is_blind_to_status, self._sizing_expressions()))
        for expression in reversed(self.uncompiled):
            if found := _FORBIDDEN.search(_code_of(expression)):
                raise karta.invalid(f"the expression {expression!r}", f"uses {found[0]!r}, which a Karta may not")

    def children(self, component: Component) -> list[Component]:
        return [child for child in self.components.values() if child.parent == component.name]

    def lineage(self, component: Component) -> Iterator[Component]:
        """The component, its parent, and so on up to the root."""
        for _ in range(MAX_COMPONENT_DEPTH):
            yield component
            if component is self.root:
                return
            if component.parent not in self.components:
                raise component.fields.invalid("ownerRef", "names no component")
            component = self.components[component.parent]
        raise component.fields.invalid("ownerRef", f"forms a cycle, or a tree deeper than {MAX_COMPONENT_DEPTH}")

    def named(self, entry: Fields) -> Component:
        if component := self.components.get(entry.text("componentName")):
            return component
        raise entry.invalid("componentName", f"names no component; use one of {', '.join(self.components)}")

    def _sizing_expressions(self) -> Iterator[str]:
        """Those that are run on the owner."""
        for fields in (component.fields for component in self.components.values()):
            yield from _expressions({key: fields.data.get(key) for key in ("instanceIdPath", "scaleDefinition")})

    def _check_structure(self) -> None:
        if self.root.parent or not self.root.fields.has("statusDefinition"):
            raise self.root.fields.invalid("statusDefinition", "must be set on the root, and ownerRef must not")
        for component in self.components.values():
            fields = component.fields
            list(self.lineage(component))
            if sum(fields.has(f"specDefinition.{form}") for form in SPEC_DEFINITIONS) > 1:
                raise fields.invalid("specDefinition", "has more than one form; keep one")
            if bool(fields.text("instanceIdPath")) != fields.has("podSelector.componentInstanceSelector"):
                raise fields.invalid("instanceIdPath", "and podSelector.componentInstanceSelector go together")
        for group in self.instructions.parts("podGroups"):
            for member in group.parts("members"):
                self.named(member)


def needs_whole_pod(expression: str) -> bool:
    """False for a plain path to one label or annotation, which the cached pod can answer."""
    return _METADATA_PATH.fullmatch(expression.strip()) is None


def _is_blind_to_status(expression: str) -> bool:
    """True only where that is plain to see: a path into the spec or the labels, with perhaps a default, and a pipe."""
    return _BELOW_SPEC.match(expression.strip()) is not None


def label_at(expression: str) -> str | None:
    """The label that a plain path reads."""
    path = _METADATA_PATH.fullmatch(expression.strip())
    return path[2] or path[3] or path[4] if path and path[1] == "labels" else None


def _expressions(value: object, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _expressions(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _expressions(item, field)
    elif value and isinstance(value, str) and (field.endswith(("Path", "Paths")) or field in ("path", "filters")):
        yield value


def _code_of(expression: str) -> str:
    """The expression without the text of its strings. What they interpolate is code, and stays."""
    code, in_string = [], False
    resume_at: list[int] = []  # the depth of parentheses at which each open string goes on
    depth = 0
    for token in re.findall(r"\\.|.", expression, re.DOTALL):
        if in_string and token == "\\(":
            resume_at.append(depth)
            in_string, depth = False, depth + 1
        elif token == '"':
            in_string = not in_string
            code.append(" ")
        elif not in_string:
            depth += (token == "(") - (token == ")")
            code.append(token)
            if resume_at and depth == resume_at[-1]:
                resume_at.pop()
                in_string = True
    return "".join(code)
