"""A plugin for coverage.py. The tests kill daemons, which then save nothing at exit, so this saves every second."""

import threading
import time

import coverage


def coverage_init(*_):
    threading.Thread(target=_keep_saving, daemon=True).start()


def _keep_saving():
    while True:
        time.sleep(1)
        if measuring := coverage.Coverage.current():
            measuring.save()
