"""The recorded grouping cases (tests/cases/README.md)."""

import json
import re
from pathlib import Path

import yaml

FILES = sorted((Path(__file__).parent.parent / "cases").glob("*.yaml"))
TOP_OWNER = "kai.scheduler/top-owner-metadata"


class Case:
    def __init__(self, path):
        *self.documents, last = yaml.load_all(path.read_text(), yaml.CSafeLoader)
        self.name, self.expected = path.stem, last["expected"]
        for group in filter(None, self.expected["podGroups"].values()):  # KAI copies them all
            if annotations := group.pop("annotations", None):
                kept = {key: value for key, value in annotations.items() if key == "user" or key.startswith("kai.")}
                group.update({"annotations": kept} if kept else {})
        self.has_patch = len({(each["kind"], each["metadata"]["name"]) for each in self.documents}) < len(
            self.documents
        )

    def __repr__(self):
        return self.name


CASES = list(map(Case, FILES))


def substituted(value, words):
    pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return json.loads(re.sub(pattern, lambda found: words[found[0]], json.dumps(value)))


def pruned(value):
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := pruned(each)) not in (None, "", {}, [])}
    return [pruned(each) for each in value] if isinstance(value, list) else value


def recorded_form(group):
    metadata, spec = group["metadata"], group["spec"]
    labels, annotations = (
        {key: value for key, value in metadata.get(part, {}).items() if not key.startswith("podmuster")}
        for part in ("labels", "annotations")
    )
    top_owner = yaml.safe_load(annotations.pop(TOP_OWNER, ""))
    spec = spec | {"subGroups": sorted(spec.get("subGroups", []), key=lambda each: each["name"])}
    references = metadata.get("ownerReferences", ())
    owners = [{key: each[key] for key in ("apiVersion", "kind", "name", "uid")} for each in references]
    return pruned({"owners": owners, "topOwner": top_owner, "labels": labels, "annotations": annotations, "spec": spec})
