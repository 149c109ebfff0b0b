"""The built-in statistics. Each is one module, which computes it and says how it is reported.

Those here compare the participants' answers with the machine's, the truth, a target or each other.
Those in `descriptive` describe the answers themselves. `registry.py` lists them all.
"""
