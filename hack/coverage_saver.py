"""A plugin for coverage.py. The tests kill daemons, which then save nothing at exit, so this saves every second."""

import threading

import coverage


def coverage_init(*_):
    threading.Thread(target=_keep_saving).start()


def _keep_saving():
    main = threading.main_thread()
    while main.join(1) or main.is_alive():
        if measuring := coverage.Coverage.current():
            measuring.save()
