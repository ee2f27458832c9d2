"""Node selectors, evaluated as Kubernetes does."""

from __future__ import annotations

from binder.model import Node
from kubeio.resources import Json
from kubeio.selectors import holds


def selects_node(selector: Json | None, node: Node) -> bool:
    """No selector admits every node, and an empty term admits none."""
    return selector is None or any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(holds(requirement, node.labels) for requirement in term.get("matchExpressions") or ())
        and all(holds(requirement, {"metadata.name": node.name}) for requirement in term.get("matchFields") or ())
        for term in selector.get("nodeSelectorTerms") or ()
    )
