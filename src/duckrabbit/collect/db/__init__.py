"""The study's database: its schema, connections and participants' records."""
