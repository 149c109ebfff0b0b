"""BAM's pair study: the work between its two rounds, done in a process beside the server.

`run` polls a live study, and `rehearsal` drives a simulated one. Both call `coordinator`, which is
the place to start reading.
"""
