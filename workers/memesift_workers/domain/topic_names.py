"""The names that platforms rely on."""

INCOMING = "memes.incoming"
VERDICTS = "memes.verdicts"
DEAD = "memes.dead"
GROUP = "memesift"
