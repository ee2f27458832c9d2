"""Labels and annotations that more than one kind understands. KAI Scheduler gave them their spelling."""

PREFIX = "kai.scheduler/"

GROUP_NAME = "pod-group-name"
SUBGROUP_NAME = "kai.scheduler/subgroup-name"
SKIP = "kai.scheduler/skip-podgrouper"

PRIORITY = "priorityClassName"
DEFAULT_PRIORITIES = ("train", "build", "inference")
"""The PriorityClasses that built-in kinds have as defaults. Only KAI installs them, so only its groups get them."""
PREEMPTIBILITY = "kai.scheduler/preemptibility"
PREEMPTIBILITY_VALUES = ("preemptible", "non-preemptible", "")
"""Those that every version of KAI takes."""
SEMI_PREEMPTIBLE = "semi-preemptible"
"""From KAI 0.18. A plugin may give it under any version: where the cluster lacks it, the common rules apply."""
ALL_PREEMPTIBILITY_VALUES = (*PREEMPTIBILITY_VALUES, SEMI_PREEMPTIBLE)
PREEMPTION_DELAY = "kai.scheduler/preemption-delay"
STALENESS_GRACE_PERIOD = "kai.scheduler/staleness-grace-period"
MIN_MEMBER = "kai.scheduler/batch-min-member"

TOPOLOGY = "kai.scheduler/topology"
REQUIRED_LEVEL = "kai.scheduler/topology-required-placement"
PREFERRED_LEVEL = "kai.scheduler/topology-preferred-placement"

SEGMENT_SIZE = "kai.scheduler/segment-size"
SEGMENT_REQUIRED_LEVEL = "kai.scheduler/segment-topology-required-placement"
SEGMENT_PREFERRED_LEVEL = "kai.scheduler/segment-topology-preferred-placement"
