"""Running a study: the server, its database, the participant's page, recruiting and the export.

These words have one meaning throughout this package:

    cell        One combination of the levels of the between-participants factors.
    slot        The number of a trial list. Slot s belongs to cell s mod the number of cells.
    lease       A participant's temporary hold on a slot. Each answer renews it.
    recruiter   Where participants come from, such as Prolific or SONA.
    token       A random text that a browser makes up and sends with each request, to show whose
                request it is. The database stores only its hash.
    preview     The researcher's own run through the study. It is never counted or exported.
    rehearsal   A run by simulated observers.
    usable      A participant who answered every trial and breaks no exclusion rule.
"""
