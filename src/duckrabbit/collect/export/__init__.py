"""From the study's database to files: the trial table, Psych-DS and a jsPsych bundle."""
