"""Writes the reference page from the definitions of the flags, the metrics and the limits."""

import click
import prometheus_client

from hack import limits
from hack.chart import NOTICE
from hack.values import DAEMONS
from podmuster import cli
from podmuster.flags import SettingFlag


def page():
    return "\n\n".join([f"# Reference\n\n<!-- {NOTICE} -->", *flags(), *metrics(), *_limits()]) + "\n"


def flags():
    yield "## Flags"
    yield "A boolean stands alone or takes `=true` or `=false`. Any other command lists its flags under `--help`."
    grouper, binder = (dict(_rows_of(cli.podmuster.get_command(None, name))) for name in DAEMONS)
    both = {key: row for key, row in grouper.items() if binder.get(key) == row}
    for title, rows in {"Both daemons": both, "The grouper": grouper, "The binder": binder}.items():
        yield f"### {title}"
        own = (row for key, row in rows.items() if rows is both or key not in both)
        yield _table(["Flag and chart value", "Meaning"], own)


def _rows_of(command):
    for option in (each for each in command.params if isinstance(each, click.Option) and not each.hidden):
        flag = f"`{option.opts[0]}={option.default}`" if _has_default(option) else f"`{option.opts[0]}`"
        yield option.opts[0], [f"{flag} {_chart_value(option)}".strip(), option.help + _choices(option)]


def _table(header, rows):
    return "\n".join([_row(header), "|---" * len(header) + "|", *map(_row, rows)])


def _row(cells):
    return f"| {' | '.join(cells)} |"


def _chart_value(option):
    return f"`{option.setting.chart_value}`" if isinstance(option, SettingFlag) and option.setting.chart_value else ""


def _has_default(option):
    return isinstance(option.default, str) and option.default


def _choices(option):
    return f" One of {', '.join(option.type.choices)}." if isinstance(option.type, click.Choice) else ""


def metrics():
    collectors = prometheus_client.REGISTRY._collector_to_names  # importing the daemons has defined them
    ours = sorted((each for each in collectors if getattr(each, "_name", "").startswith("podmuster_")), key=_name)
    yield "## Metrics"
    yield _table(["Metric and labels", "Meaning"], ([_series(each), each._documentation] for each in ours))


def _name(metric):
    return metric._name + "_total" * (metric._type == "counter")


def _series(metric):
    labels = f"{{{','.join(metric._labelnames)}}}" if metric._labelnames else ""
    return f"`{_name(metric)}{labels}`" + (" (histogram)" if metric._type == "histogram" else "")


def _limits():
    yield "## Limits and periods"
    yield _table(["What", "Limit", "Past it"], limits.rows())
