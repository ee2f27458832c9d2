"""Where this command may know less than the grouper in the cluster: of its settings, or of its plugins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from grouper.api import Object
from grouper.decision.decide import Decider
from kubeio.options import options_of
from kubeio.resources import Json
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect.explain.explanation import Explanation
from podmuster.plugin_files import FLAG, is_from_a_file
from podmuster.published import Published


def with_targets_in_use(config: GrouperConfig, listed: Sequence[Json]) -> GrouperConfig:
    """Without the grouper's settings, the marks that it left on pods still tell which schedulers it serves."""
    pods, options = list(map(Object, listed)), dict(config.target_options)
    for target in config.targets():
        marked = next(filter(target.is_marked, pods), None)
        if marked and "scheduler_name" in options_of(target):
            scheduler = marked.text("spec.schedulerName")
            options = {  # another target may have that name by default
                key: {**values, "scheduler_name": ""} if values.get("scheduler_name") == scheduler else values
                for key, values in options.items()
            }
            options[target.key()] = {**options[target.key()], "scheduler_name": scheduler}
    return replace(config, target_options=options)


def notes_on_plugins(explanation: Explanation, decider: Decider, published: Published[GrouperConfig]) -> Iterator[str]:
    """A plugin that only the grouper's image has would give these owners another gang than the one that is drawn."""
    here = {(plugin.name, "" if is_from_a_file(package) else package) for plugin, package in decider.hub.registrations}
    kinds = {f"{owner.kind}.{owner.gvk.group}" for each in explanation.decisions for owner in each.chain}
    for plugin in published.plugins:
        package = "" if is_from_a_file(plugin.package) else plugin.package
        if (plugin.name, package) not in here and kinds.intersection(plugin.kinds):
            remedy = f"Install {package} too" if package else f"Give its file with {FLAG}"
            yield (
                f"The grouper ({published.version}) groups this workload with the plugin {plugin.name}, which is not "
                f"installed here, so the stored group may differ from what is shown. {remedy}."
            )
    if lacking := [key for key in published.withheld if key not in decider.settings.plugins.extra]:
        yield (
            f"The grouper has the plugin settings {', '.join(lacking)}, whose values are not published. If this "
            "workload's plugin reads them, give them here with --plugin-setting."
        )
