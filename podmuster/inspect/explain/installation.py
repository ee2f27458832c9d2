"""Where this command may know less than the grouper in the cluster: of its settings, or of its plugins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from grouper.api import Object
from grouper.decision.decide import Decider
from grouper.model.target import Target
from kubeio.options import options_of
from kubeio.resources import Json
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect.explain.explanation import Explanation
from podmuster.plugin_files import FLAG, is_from_a_file
from podmuster.published import PluginRecord, Published


def with_targets_in_use(config: GrouperConfig, listed: Sequence[Json]) -> GrouperConfig:
    """Without the grouper's settings, the marks that it left on pods still tell which schedulers it serves."""
    pods = list(map(Object, listed))
    for target in config.targets():
        marked = next(filter(target.is_marked, pods), None)
        if marked and "scheduler_name" in options_of(target):
            config = _serving(config, target, marked.text("spec.schedulerName"))
    return config


def with_usual_scheduler(config: GrouperConfig, scheduler: str) -> GrouperConfig:
    """A preview cannot ask the cluster. Whoever says that a namespace is taken on for Volcano has Volcano served."""
    targets = config.targets()
    named = (each for each in targets if each.usual_scheduler_name == scheduler and not each.scheduler_name)
    target = next(named, None) if scheduler and all(each.scheduler_name != scheduler for each in targets) else None
    return _serving(config, target, scheduler) if target else config


def _serving(config: GrouperConfig, target: Target, scheduler: str) -> GrouperConfig:
    options = {  # another target may have that name by default
        key: {**values, "scheduler_name": ""} if values.get("scheduler_name") == scheduler else values
        for key, values in config.target_options.items()
    }
    options[target.key()] = {**options[target.key()], "scheduler_name": scheduler}
    return replace(config, target_options=options)


def lacking_plugins(decider: Decider, published: Published[GrouperConfig]) -> dict[str, PluginRecord]:
    """The plugins that the grouper has and this command has not, by their kinds."""
    here = {(plugin.name, "" if is_from_a_file(package) else package) for plugin, package in decider.hub.registrations}
    return {
        kind: plugin
        for plugin in published.plugins
        if (plugin.name, "" if is_from_a_file(plugin.package) else plugin.package) not in here
        for kind in plugin.kinds
    }


def notes_on_plugins(explanation: Explanation, decider: Decider, published: Published[GrouperConfig]) -> Iterator[str]:
    kinds = {owner.gvk.group_kind for each in explanation.decisions for owner in each.chain}
    for plugin in dict.fromkeys(each for kind, each in lacking_plugins(decider, published).items() if kind in kinds):
        remedy = f"give its file with {FLAG}" if is_from_a_file(plugin.package) else f"install {plugin.package} too"
        yield (
            f"The grouper ({published.version}) groups this workload with the plugin {plugin.name}, which is not "
            f"installed here. To see how its gang comes about, {remedy}."
        )
    if lacking := [key for key in published.withheld if key not in decider.settings.plugins.extra]:
        yield (
            f"The grouper has the plugin settings {', '.join(lacking)}, whose values are not published. If this "
            "workload's plugin reads them, give them here with --plugin-setting."
        )
