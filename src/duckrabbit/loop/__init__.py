"""The pair study of BAM (Wei et al. 2025): the work between its two rounds.

In round one, people label images, and a model is fitted to each person. In round two, each pair of
people sees images on which their two models disagree. "The loop" is the process that does the
fitting, pairing and synthesis, beside the server.

`run` polls a live study, and `rehearsal` drives a simulated one. Both call `coordinator`, which is
the place to start reading.
"""
