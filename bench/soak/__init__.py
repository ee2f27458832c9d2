"""A bad day: two replicas of each daemon, workloads that live whole lives, a tenant that misbehaves, and faults."""
