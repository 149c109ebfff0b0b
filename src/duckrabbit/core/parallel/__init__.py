"""Long work cut into shards, which run on threads or a Dask cluster and can be resumed."""
