"""Show which regions and words drove a label or a risk, for `memesift explain`."""

from contextlib import closing
from pathlib import Path

from memesift import display
from memesift.commands.models import chosen
from memesift.commands.sources import picture_bytes
from memesift.connect import this_home
from memesift.options import write
from memesift_core.errors import Rejected, UserError
from memesift_workers.ingest.readers import Readers, read_one


def explain_file(file: Path, label: str, bundle: str, out: Path | None) -> None:
    home, data = this_home(), picture_bytes(str(file))
    one_reader = home.settings.with_local_reader().model_copy(update={"threads": 1})
    with closing(Readers(one_reader)) as readers:
        config = chosen(home, bundle)
        from memesift_models.serving.explain import (
            explain,  # slow to import, so the reader loads meanwhile
        )

        decoded = read_one(readers, data, 1)
    if isinstance(decoded, Rejected):
        raise UserError(f"{file}: {decoded}")
    label = label or config.bundle.manifest.heads[0].name
    explanation = explain(config, data, decoded.caption, label)
    print(explanation.title)
    strongest = sorted(explanation.words, key=lambda word: -abs(word[1]))[:8]
    display.show_table(("word", "log odds it adds"), [(w, f"{fall:+.2f}") for w, fall in strongest])
    write(out or Path(f"{file.stem}.{label.partition('=')[0]}.png"), explanation.png)
