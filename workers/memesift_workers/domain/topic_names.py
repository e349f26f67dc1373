"""The logical names of the outgoing topics, as the outbox stores them.

The relay maps them to the names in the settings.
"""

VERDICTS = "memes.verdicts"
DEAD = "memes.dead"
