"""The report's figures. Each function draws one, from results that the analysis has computed.

A statistic asks for a figure by naming its function in a `Chart`. None of them uses pyplot, so
drawing a report does not choose or change matplotlib's backend.
"""
