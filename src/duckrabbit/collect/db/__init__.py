"""The study's database: its tables, connections and participants' records.

A table is always written with its module, as in `schema.participants`. The bare name
`participants` is the module that reads and changes one participant's data.
"""
