from grouper.api import Gang, Kind, Workload, plugin

SWEEP = Kind("acme.example", "*", "Sweep", plural="sweeps")
PROFILE = Kind("acme.example", "*", "GangProfile", plural="gangprofiles")


@plugin(SWEEP, reads=[PROFILE])
def sweep(workload: Workload) -> Gang:
    """A sweep starts once its profile's quorum fits. Without a profile, all its trials must."""
    trials = workload.owner.integer("spec.trials", default=1, minimum=1)
    profile = workload.cluster.get(PROFILE, workload.owner.text("spec.profile"))
    quorum = profile.integer("spec.quorum", default=trials) if profile else trials
    return Gang(min_member=min(quorum, trials), total=trials)
