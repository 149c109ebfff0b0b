"""The monitor: a web page that shows the researcher a running study. It needs a secret token."""

from duckrabbit.collect.monitor.routes import monitor_routes

__all__ = ["monitor_routes"]
