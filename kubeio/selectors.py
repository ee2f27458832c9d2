"""Label selectors, node selectors and tolerations, evaluated as Kubernetes does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kubeio.resources import Json


def selects_labels(selector: Json, labels: Mapping[str, str]) -> bool:
    """Whether a LabelSelector matches the labels. An empty one matches all."""
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        _holds(requirement, labels) for requirement in selector.get("matchExpressions") or ()
    )


def selects_node(selector: Json | None, name: str, labels: Mapping[str, str]) -> bool:
    """Whether a NodeSelector admits the node. No selector admits every node, and an empty term admits none."""
    return selector is None or any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(_holds(requirement, labels) for requirement in term.get("matchExpressions") or ())
        and all(_holds(requirement, {"metadata.name": name}) for requirement in term.get("matchFields") or ())
        for term in selector.get("nodeSelectorTerms") or ()
    )


def tolerates(tolerations: Iterable[Json], taint: Json) -> bool:
    """Whether any of a pod's tolerations matches a node's taint."""
    return any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )


def _holds(requirement: Json, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values") or []
    operator = requirement.get("operator", "In")  # the terms of allowedTopologies have none
    if operator in ("Gt", "Lt"):
        try:
            return int(value or "") > int(values[0]) if operator == "Gt" else int(value or "") < int(values[0])
        except (ValueError, IndexError):
            return False
    outcomes = {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }
    return outcomes.get(operator, False)
