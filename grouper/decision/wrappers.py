"""Looking through owners that only wrap a workload, and handing their metadata down to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from grouper import marks
from grouper.api import POD, Group, Object, keys, memoized
from grouper.decision.defaults import defaults_for
from grouper.decision.policy import class_exists
from grouper.decision.walk import in_version, is_below
from grouper.model.decision import Variant
from grouper.model.reads import Reader, Search, latest
from grouper.model.target import Target, is_live
from grouper.model.traits import Adopts
from kubeio.names import fit_subdomain

Labels = tuple[tuple[str, str], ...]


def unwrapped(inner: Object, wrapper: Object, pod: Object, target: Target, reader: Reader) -> Object:
    """`inner` with the wrapper's labels and annotations, and the defaults ConfigMap's entry for the wrapper's kind."""
    entry = defaults_for(wrapper, target.settings.defaults_config_map, reader)
    defaults = {}
    if entry.priority_name and class_exists(entry.priority_name, reader):
        defaults[keys.PRIORITY] = entry.priority_name
    if entry.preemptibility and entry.preemptibility.lower() in keys.ALL_PREEMPTIBILITY_VALUES:
        defaults[keys.PREEMPTIBILITY] = entry.preemptibility.lower()
    return _handed_down(inner, wrapper, tuple(each for each in defaults.items() if each[0] not in pod.labels))


def latest_owner(variant: Variant, reader: Reader) -> Object:
    """The newest version of the owner that selected the plugin, in the form in which the decision gave it that."""
    known, namespace = variant.owner, variant.desired.namespace
    owner = latest(known, namespace, reader)
    if owner.gvk != known.gvk:
        owner = in_version(owner, known.gvk.api_version)
    if not variant.wrappers:
        return owner
    # These two may have come from the defaults ConfigMap, and then no stored object has them.
    labels = {key: known.labels[key] for key in (keys.PRIORITY, keys.PREEMPTIBILITY) if key in known.labels}
    annotations: dict[str, str] = {}
    for holder in (*(latest(each, namespace, reader) for each in variant.wrappers), owner):
        labels |= holder.labels
        annotations |= holder.annotations
    return owner.changed(labels=labels, annotations=annotations)


def runs_in_flat_group(workload: Object, top: Object, target: Target, reader: Reader) -> bool:
    """Whether pods of `workload` are in the one group that an earlier grouper, not looking through `top`, gave that.

    The group alone does not tell. `top` may own a sibling without a gang, such as a StatefulSet, which has it too.
    """
    name = fit_subdomain(Group.usual_name(top), target.max_name_length)
    if target.stored_group(reader, top.namespace, name, confirm=True) is None:
        return False
    members: Sequence[Object]
    if isinstance(target, Adopts):
        members = target.adoption.members(reader, top.namespace, name)
    else:
        members = reader.find(Search.annotated(POD.gvk, top.namespace, marks.GROUPED, name))
    one_for_each_owner: Mapping[str, Object] = {
        each.owner_references[0]["uid"]: each for each in members if is_live(each) and each.owner_references
    }
    return any(is_below(each, workload, reader) for each in one_for_each_owner.values())


@memoized  # the same Object for the same inputs, so that siblings share a Gang
def _handed_down(inner: Object, wrapper: Object, defaults: Labels) -> Object:
    return inner.changed(
        labels={**dict(defaults), **wrapper.labels, **inner.labels},
        annotations={**wrapper.annotations, **inner.annotations},
    )
