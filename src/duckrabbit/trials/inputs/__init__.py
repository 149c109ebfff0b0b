"""The inputs of `read_trials`: finding the files, reading their cells, and joining the tables."""
