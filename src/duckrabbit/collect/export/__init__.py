"""Exports: a study's answers as a trial table or a Psych-DS dataset, and the study for jsPsych."""
