"""`kubectl drain`, in the background."""

import contextlib

from tests.node.cluster.programs import Program, eventually
from tests.node.machine.inside import NODE

# podmuster's own pods have no other node to go to.
ALL_BUT_PODMUSTER = "app.kubernetes.io/name!=podmuster"


class Drain(Program):
    def __init__(self, *flags):
        super().__init__("drain", "kubectl", "drain", NODE, f"--pod-selector={ALL_BUT_PODMUSTER}", *flags)
        self.log.write_text("")

    def refusals(self, pod):
        """How often its eviction has been refused. kubectl tries again every 5 s."""
        return self.log.read_text().count(f'error when evicting pods/"{pod}"')

    async def succeeds(self):
        async def has_ended():
            assert not self.is_running, self.log.read_text()

        await eventually(has_ended)
        assert self.status == 0, self.log.read_text()


@contextlib.contextmanager
def draining(*flags):
    drain = Drain(*flags)
    drain.start()
    try:
        yield drain
    finally:
        drain.kill()
