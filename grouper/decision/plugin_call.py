"""Calls a plugin's functions, and checks what they return."""

from __future__ import annotations

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from grouper.api import POD, Gang, Group, InvalidWorkload, NotYet, Object, Plugin, Sample, Workload
from grouper.decision.gang_cache import Computed, GangCache
from grouper.decision.validity import faults
from grouper.model.problems import PluginFault
from grouper.model.reads import PluginView
from grouper.model.target import Target
from kubeio.errors import ApiError
from kubeio.interning import Interner
from kubeio.resources import Json

_UNANSWERED = Group()
_shared = Interner[Gang]().shared
"""With its indexes a flat Gang takes a kilobyte, and thousands of small Jobs have an equal one."""


@dataclass(slots=True)
class PluginCall:
    """One plugin's questions about one workload. Each raises PluginFault if the plugin fails or answers wrongly."""

    plugin: Plugin
    owner: Object
    chain: Sequence[Object]
    view: PluginView
    target: Target

    def group(self, pod: Object) -> Group:
        with _PluginErrors(self.plugin):
            group = self.plugin.group_of(self._workload(self.chain, _UNANSWERED), pod)
            if not (
                isinstance(group, Group)
                and isinstance(group.source, Object | None)
                and isinstance(group.name, str | None)
                and type(group.attempt) is int
            ):
                raise PluginFault(f"returned {group!r}, where a Group is needed")
        return group

    def gang(self, group: Group, memo: GangCache) -> Gang:
        """The cached Gang if every read that it depended on still gives the same answer, else a new one."""
        with _PluginErrors(self.plugin):
            # The target is part of the key, because it decides whether the plugin can see stored groups.
            source_uid = group.source and group.source.uid
            key = self.target, self.owner.uid, source_uid, group.name, group.attempt, *group.params.items()
            inputs = self.plugin, self.owner, group.source, group.identity
            kept = memo.get(key)
            if kept and kept.inputs == inputs and all(self.view.read(read) == it for read, it in kept.answers.items()):
                return kept.gang
            self.view.answers = {}
            gang = self.plugin.gang_of and self.plugin.gang_of(self._workload((self.owner,), group))
            if not isinstance(gang, Gang):
                raise PluginFault(f"returned {gang!r}, where a Gang is needed")
            if fault := next(faults(gang), None):
                raise PluginFault(f"gave {self.owner} a gang that the cluster would refuse: {fault}")
            if not (gang.subgroups or gang.inherits):
                gang = _shared(gang)
            is_for_one_pod = self.owner.gvk == POD.gvk and not gang.subgroups
            return gang if is_for_one_pod else memo.keep(key, Computed(gang, inputs, dict(self.view.answers)))

    def leaf(self, pod: Object, group: Group, gang: Gang) -> str | None:
        with _PluginErrors(self.plugin):
            leaf = self.plugin.leaf_of(self._workload(self.chain, group), pod, gang)
            if leaf is not None and leaf not in gang.leaves:
                raise PluginFault(f"put the pod in {leaf!r}, which is not a leaf of its gang")
        return leaf

    def remaining(self, group: Group, gang: Gang) -> dict[str | None, int]:
        with _PluginErrors(self.plugin):
            question = self.plugin.remaining_of
            answer = question(self._workload((self.owner,), group), gang) if question else {}
            if not isinstance(answer, Mapping):
                raise PluginFault(f"returned {answer!r}, where the remaining pods by leaf are needed")
            counts = {leaf: count for leaf, count in answer.items() if count is not None}
            for leaf, count in counts.items():
                if leaf is not None and leaf not in gang.leaves:
                    raise PluginFault(f"counted the remaining pods of {leaf!r}, which is not a leaf of its gang")
                if type(count) is not int or count < 0:
                    raise PluginFault(f"said that {count!r} pods remain, which is not a count")
        return counts

    def samples(self) -> list[Sample]:
        with _PluginErrors(self.plugin):
            return list(self.plugin.samples_of(self._workload(self.chain, _UNANSWERED)))

    def contents(self) -> list[Json]:
        with _PluginErrors(self.plugin):
            question = self.plugin.contents_of
            return list(question(self._workload(self.chain, _UNANSWERED))) if question else []

    def _workload(self, chain: Sequence[Object], group: Group) -> Workload:
        return Workload(self.owner, chain, self.view, self.target.settings.plugins, group, self.target.max_name_length)


@dataclass(slots=True)
class _PluginErrors:
    """Turns whatever goes wrong in a block of a plugin's code into a PluginFault that names it."""

    plugin: Plugin

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            return
        if isinstance(error, PluginFault):
            raise PluginFault(f"the plugin {self.plugin.name} {error}") from None
        if isinstance(error, Exception | SystemExit) and not isinstance(error, InvalidWorkload | NotYet | ApiError):
            failure = f"{type(error).__name__}: {error}{_place_of(error)}"
            raise PluginFault(f"the plugin {self.plugin.name} failed with {failure}; tell its author") from error


def _place_of(error: BaseException) -> str:
    """The last line of the plugin's own file on the way to the error."""
    frames = [each for each in traceback.walk_tb(error.__traceback__) if each[0].f_globals is not globals()]
    own = [(frame, line) for frame, line in frames if frame.f_globals is frames[0][0].f_globals]
    return f" ({Path(own[-1][0].f_code.co_filename).name}, line {own[-1][1]})" if own else ""
