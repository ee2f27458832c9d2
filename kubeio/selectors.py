"""Label selectors, evaluated as Kubernetes does."""

from __future__ import annotations

from collections.abc import Mapping

from kubeio.resources import Json


def selects_labels(selector: Json, labels: Mapping[str, str]) -> bool:
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        holds(requirement, labels) for requirement in selector.get("matchExpressions") or ()
    )


def holds(requirement: Json, labels: Mapping[str, str]) -> bool:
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
