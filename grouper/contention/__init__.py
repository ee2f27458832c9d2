"""Ends the deadlocks between gangs: a stalled gang gives way only when that lets a gang start.

docs/gangs.md has the rules and their words. Start with `referee`, which the leader runs. Its work has three steps:

1. `census` reads the nodes and pods that stalled and waiting gangs depend on, and `pods` turns them into numbers.
2. `choice`, a pure function, says who gives way to whom. It counts with `room`.
3. `rounds` holds those groups, has their pods evicted, and releases them.

`gangs` reads a gang from the caches, and writes its standing.
"""
