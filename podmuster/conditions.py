"""The conditions in an object's status."""

from kubeio.resources import Json


def has_condition(obj: Json, name: str) -> bool:
    return any((each["type"], each["status"]) == (name, "True") for each in obj.get("status", {}).get("conditions", ()))
