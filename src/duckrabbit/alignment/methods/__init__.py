"""The ways of fitting a model to answers: fine-tuning, and hierarchical Bayes."""
