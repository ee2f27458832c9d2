"""KAI Scheduler. Its PodGroup holds all of a gang, and its own grouper may have been here before podmuster.

`target` and `pod_groups` are what is written for it. `adoption` and `old_forms` are all that a takeover needs.
"""

from grouper.targets.kai.target import Kai

__all__ = ["Kai"]
