"""Fit a recipe to a folder that holds one table of the user's, in place of the tables it names."""

from collections.abc import Collection, Sequence
from pathlib import Path

from memesift_core.errors import UserError
from memesift_models.bundles.manifest import Head
from memesift_trainer.data.rows import read_rows
from memesift_trainer.recipes.recipe import Recipe, Source, Stage

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_ANY_LABEL = ("label", "class")


def own_table(data: Path) -> Path | None:
    """Find the user's table at `data`.

    Returns None for a folder of data sets, each in a separate folder.
    """
    if not data.exists():
        raise UserError(f"There is no file or folder {data}. Is --data right?")
    if data.is_file():
        return data
    tables = sorted(path for path in data.iterdir() if path.suffix.lower() in _SUFFIXES)
    tables = [path for path in tables if path.stem.lower() == "labels"] or tables
    if len(tables) > 1:
        raise UserError(f"{data} holds {tables[0].name} and {tables[1].name}. Name one in --data.")
    return tables[0] if tables else None


def label_columns(
    heads: Sequence[Head], table: Path, sources: Collection[Source] = ()
) -> dict[str, str]:
    """Find each head's column of labels: one named after it, or one that the recipe reads."""
    present = {column for row in read_rows(table) for column in row.values}
    columns = {}
    for head in heads:
        usual = [each.labels[head.name] for each in sources if head.name in each.labels]
        free = [column for column in usual if column not in {other.name for other in heads}]
        choices = [head.name, *free, *(_ANY_LABEL if len(heads) == 1 else ())]
        if found := [column for column in choices if column in present]:
            columns[head.name] = found[0]
    if not columns:
        names = ", ".join(f"`{head.name}`" for head in heads)
        raise UserError(
            f"{table} has no rows with a column of labels. Name it after a head: {names}."
        )
    return columns


def on_own_table(recipe: Recipe, table: Path) -> Recipe:
    """Return the recipe with the user's table in place of its sources.

    Heads without a column are left out, or keep the weights that they start from.
    """
    served = [head for head in recipe.heads if head.serve]
    sources = [source for stage in recipe.stages.values() for source in stage.sources]
    columns = label_columns(served, table, sources)
    stages: dict[str, Stage] = {}
    for name, stage in recipe.stages.items():
        if not set(stage.heads) & {head.name for head in served}:
            fitted = [_nearby_source(table, source, name) for source in stage.sources]
        else:
            fitted = [
                _table_source(table, head, columns[head], stage)
                for head in stage.heads
                if head in columns
            ]
        if fitted := [source for source in fitted if source]:
            stages[name] = stage.model_copy(update={"sources": tuple(fitted)})
    trained_heads = {head for stage in stages.values() for head in stage.heads}
    heads = tuple(head for head in recipe.heads if recipe.start_from or head.name in trained_heads)
    absent = {"template_source": None, "regression_sources": ()}
    return recipe.model_copy(update={"stages": stages, "heads": heads, **absent})


def _table_source(table: Path, head: str, column: str, stage: Stage) -> Source | None:
    alike = [each for each in stage.sources if each.labels.get(head) == column != head]
    only = alike[0].only if alike else None
    return Source(table=str(table.resolve()), labels={head: column}, only=only)


def _nearby_source(table: Path, source: Source, stage: str) -> Source | None:
    """Find a source's table in or beside the user's folder.

    A stage that only prepares an encoder keeps the data that the recipe gave it.
    """
    for folder in table.resolve().parents[:2]:
        if (folder / source.table).is_file():
            return source.model_copy(update={"table": str(folder / source.table)})
    print(f"The stage `{stage}` is left out: there is no {source.table} in or beside the data.")
    return None
