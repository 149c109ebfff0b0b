"""`AUTO`, for curation."""

from duckrabbit.synthesis.base.job import AUTO as AUTO
