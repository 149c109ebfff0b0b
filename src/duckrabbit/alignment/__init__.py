"""BAM's alignment, BaseNet → GroupNet → IndivNet: fitting models to people's answers.

`api.align` is the place to start reading. It loads the data (`data`), fits by one of two methods
(`methods`), tests on held-out images (`evaluation`) and writes a folder (`write`), which `result`
gives access to.
"""
