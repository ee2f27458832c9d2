"""Everything that a plugin needs. docs/plugins.md is the guide."""

from grouper.api import keys
from grouper.api.durations import canonical_duration
from grouper.api.errors import InvalidWorkload, NotYet, UndeclaredRead
from grouper.api.gang import MAX_SUBGROUPS, Gang, Group, StatedPolicy, Subgroup, Topology
from grouper.api.jobs import pods_remaining
from grouper.api.kinds import JOB, POD, POD_GROUP, Kind
from grouper.api.membership import current_group, has_own_group
from grouper.api.memo import memoized
from grouper.api.objects import Fields, Object, parse_integer
from grouper.api.protocol import Cluster, Plugin, Remaining, Sample, Settings, Workload, plugin, wrapper
from kubeio.names import fit_label as subgroup_name

__all__ = [
    "JOB",
    "MAX_SUBGROUPS",
    "POD",
    "POD_GROUP",
    "Cluster",
    "Fields",
    "Gang",
    "Group",
    "InvalidWorkload",
    "Kind",
    "NotYet",
    "Object",
    "Plugin",
    "Remaining",
    "Sample",
    "Settings",
    "StatedPolicy",
    "Subgroup",
    "Topology",
    "UndeclaredRead",
    "Workload",
    "canonical_duration",
    "current_group",
    "has_own_group",
    "keys",
    "memoized",
    "parse_integer",
    "plugin",
    "pods_remaining",
    "subgroup_name",
    "wrapper",
]
