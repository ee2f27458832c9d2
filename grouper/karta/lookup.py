"""The hub's last step before the default: the one usable Karta for a kind."""

from __future__ import annotations

from grouper.api import InvalidWorkload, Object, Plugin, memoized
from grouper.hub import KARTA, Match
from grouper.karta.definition import Definition
from grouper.karta.gangs import as_plugin
from grouper.karta.worker import JqError, JqOverrun
from grouper.model.decision import Decision
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Evaluate, Reader, Search
from kubeio.errors import Forbidden, NotServed

# The group is compared afterwards, as a Karta for a core kind may leave it out.
_ROOT_KIND = tuple(("spec", "structureDefinition", "rootComponent", "kind", part) for part in ("version", "kind"))


def karta_for(owner: Object, decision: Decision, reader: Reader) -> Match | None:
    # Karta's operator copies the kind into labels, but it has renamed them, and a Karta is valid without any.
    described = Search(KARTA.gvk, "", _ROOT_KIND, (owner.gvk.version, owner.kind))
    try:
        kartas = reader.find(described)
    except NotServed:
        return None
    except Forbidden as error:  # any other failure may pass, so it delays the pod and decides nothing
        decision.problems.append(
            Problem(Reason.KARTA_IGNORED, f"Kartas cannot be read, so {owner} gets the default group: {error}")
        )
        return None
    usable = []
    for karta in kartas:
        try:
            usable += _usable(karta, owner, reader)
        except InvalidWorkload as error:
            if isinstance(error.__cause__, JqOverrun):
                raise  # a busy machine must not turn a gang into the default group
            decision.problems.append(Problem(Reason.KARTA_IGNORED, f"a Karta that is not valid is ignored. {error}"))
    if len(usable) > 1:
        names = ", ".join(sorted(plugin.name for plugin in usable))
        decision.problems.append(
            Problem(Reason.KARTA_IGNORED, f"the Kartas {names} all describe {owner.gvk}; keep one")
        )
    return Match(usable[0], "karta") if len(usable) == 1 else None


def _usable(karta: Object, owner: Object, reader: Reader) -> list[Plugin]:
    described = karta.part("spec.structureDefinition.rootComponent.kind")
    instructions = karta.part("spec.optimizationInstructions.gangScheduling")
    if karta.terminating or tuple(map(described.text, ("group", "version", "kind"))) != owner.gvk:
        return []
    if not (instructions.has("podGroup") or instructions.parts("podGroups")):
        return []
    definition, plugin = _parsed(karta)
    while definition.uncompiled:
        try:
            reader.evaluate(Evaluate(expression := definition.uncompiled[-1], None))
        except JqError as error:
            raise karta.invalid(f"the expression {expression!r}", str(error)) from error
        definition.uncompiled.pop()
    return [plugin]


@memoized
def _parsed(karta: Object) -> tuple[Definition, Plugin]:
    definition = Definition(karta.changed())  # a copy, as a memo may not refer to its holder
    return definition, as_plugin(definition)
