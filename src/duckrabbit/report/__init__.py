"""Write an analysis to a folder: results.json, a self-contained HTML report, tables and figures."""
