"""Tell from the supervisor's log whether a part keeps exiting."""

import re
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

_EXITS = 3


def keeps_exiting(log: Path, part: str, short_life_seconds: float) -> bool:
    """Tell whether a part has failed three times in a row, each time after a short life.

    It has recovered once it has run for twice as long as it did between those failures.
    """
    failures = rf"^([\d-]+ [\d:]+),\d+ \w+ exited: {part} \(exit status [1-9]"
    stamps = re.findall(failures, log.read_text(errors="replace"), re.MULTILINE)[-_EXITS:]
    if len(stamps) < _EXITS:
        return False
    times = [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]
    longest_life = max(later - earlier for earlier, later in pairwise(times))
    return longest_life < short_life_seconds and time.time() - times[-1] < 2 * longest_life
