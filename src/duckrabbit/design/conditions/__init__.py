"""From a study's factors to its conditions, each with its stimuli and foils."""
