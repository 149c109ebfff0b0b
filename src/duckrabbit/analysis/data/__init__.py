"""From a trial table to the rows that the statistics read: exclusions, factors, conditions."""
