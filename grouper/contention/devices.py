"""Counts the devices that pods get by ResourceClaim, as one resource for each driver.

A claim's selectors are not evaluated, so all devices of a driver count alike. Nothing here does I/O.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from kubeio.resources import Json, Key, key_of


class Devices:
    def __init__(self, slices: Sequence[Json] = (), claims: Sequence[Json] = ()) -> None:
        self._claims = {key_of(claim): claim for claim in claims}
        self._counted: set[Key] = set()
        self._on_node: dict[str, Counter[str]] = {}
        specs = [each["spec"] for each in slices if each["spec"].get("nodeName")]
        for spec in specs:
            self._on_node.setdefault(spec["nodeName"], Counter())[_resource(spec["driver"])] += len(
                spec.get("devices") or ()
            )
        self._drivers = {spec["driver"] for spec in specs}
        # A DeviceClass picks its driver in CEL. It is usually named after it, and any allocation shows it too.
        self._driver_of_class = {driver: driver for driver in self._drivers}
        for claim in claims:
            classes = {name: asked["deviceClassName"] for name, asked in _requests(claim)}
            for result in _results(claim):
                self._driver_of_class.setdefault(classes.get(result["request"], ""), result["driver"])

    def on(self, node: str) -> Counter[str]:
        return self._on_node.get(node, Counter())

    def claimed_by(self, pod: Json) -> Counter[str]:
        """The devices that a pod has or asks for. Pods can share a claim, and it counts for the first that is asked."""
        drivers: Counter[str | None] = Counter()
        for key in _claims_of(pod):
            if key in self._claims and key not in self._counted:
                self._counted.add(key)
                drivers.update(result["driver"] for result in _results(self._claims[key]))
                for _, asked in () if _results(self._claims[key]) else _requests(self._claims[key]):
                    drivers[self._driver_of_class.get(asked["deviceClassName"])] += asked.get("count", 1)
        return Counter({_resource(name): count for name, count in drivers.items() if name and name in self._drivers})


def _resource(driver: str) -> str:
    return f"{driver}/device"


def _claims_of(pod: Json) -> Iterator[Key]:
    made = {each["name"]: each.get("resourceClaimName") for each in pod["status"].get("resourceClaimStatuses") or ()}
    for entry in pod["spec"].get("resourceClaims") or ():
        yield pod["metadata"]["namespace"], entry.get("resourceClaimName") or made.get(entry["name"]) or ""


def _requests(claim: Json) -> Iterator[tuple[str, Json]]:
    """Each request's name, and what it asks for. Of several alternatives, that is the first."""
    for request in claim["spec"].get("devices", {}).get("requests") or ():
        yield request["name"], request.get("exactly") or request["firstAvailable"][0]


def _results(claim: Json) -> list[Json]:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results") or ()
    return [each for each in results if not each.get("adminAccess")]
