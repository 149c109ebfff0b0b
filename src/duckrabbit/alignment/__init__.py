"""Alignment: fitting models to people's answers, as in BAM (Wei et al. 2025).

The base model (BaseNet) is fitted to everybody's answers to give the group's model (GroupNet), and
that to each person's answers to give their individual model (IndivNet).

`api.align` is the place to start reading. It loads the data (`data`), fits by one of two methods
(`methods`), tests on held-out images (`evaluation`) and writes a folder (`write`), which `result`
gives access to.
"""
