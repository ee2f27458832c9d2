"""From what pods ask for to what is written now, and what a gang waits for. Nothing here does I/O.

`settle` is the way in for a group, `placement` for one pod, and `status` for reports.
"""
