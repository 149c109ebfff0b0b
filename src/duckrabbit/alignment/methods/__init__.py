"""The ways of fitting models to answers.

`finetune` is the method `paper`, BAM's own. `hierarchical` is the method `shrunk`, whose steps are
`extract_features`, `pca`, and `empirical_bayes` with its optimiser `map_estimate`.
"""
