"""Makes this process one whose machine has the wrong time. The API server keeps the right one."""

import sys
import time
from datetime import datetime

from kubeio import clock

PACKAGES = ("binder", "grouper", "kubeio", "podmuster", "webhook_certs")


def set_clock_off(monkeypatch, seconds):
    right = time.time

    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(time.time(), tz)

    monkeypatch.setattr(time, "time", lambda: right() + seconds)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES and hasattr(module, "datetime"):
            monkeypatch.setattr(module, "datetime", Wrong)
    monkeypatch.setattr(clock, "SERVER", clock.ServerClock())  # as in a process that has just started
