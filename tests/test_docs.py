"""The manual says what the code does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.metrics import MetricWrapperBase

from memesift_core.settings import Settings
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, Bundle
from memesift_trainer.recipes.recipe import load_recipe
from memesift_workers import metrics
from memesift_workers.domain.policy.checks import check
from memesift_workers.domain.policy.facts import Context, Facts
from memesift_workers.domain.policy.files import load_policy, parse_policy
from memesift_workers.domain.policy.mistakes import Vocabulary
from tests.harness import environment, succeed
from tests.pictures import encode, meme, scenery

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def settings_table():
    fields = Settings.model_fields.items()
    return [f"| `MEMESIFT_{name.upper()}` | {field.description} |" for name, field in fields]


def metrics_table():
    declared = (each for each in vars(metrics).values() if isinstance(each, MetricWrapperBase))
    return [
        f"| `{family.name}{'_total' * (family.type == 'counter')}` | "
        f"{', '.join(f'`{name}`' for name in metric._labelnames)} | {family.documentation} |"
        for metric in declared
        for family in metric.describe()
    ]


def test_the_tables_of_settings_and_metrics_are_the_codes():
    """A failure shows the rows to paste."""
    for page, rows, start in (
        ("settings.md", settings_table(), "| `MEMESIFT_"),
        ("monitoring.md", metrics_table(), "| `memesift_"),
    ):
        lines = (DOCS / page).read_text().splitlines()
        assert [line for line in lines if line.startswith(start)] == rows


def test_the_policies_and_the_scores_shown_are_the_shipped_ones():
    page, manifest = (DOCS / "policy.md").read_text(), Bundle.open(DEFAULT_BUNDLE).manifest
    shipped, *others = (parse_policy(each, "shown") for each in examples("policy.md", "toml"))
    assert shipped.version == load_policy(None).version
    for policy in [*others, parse_policy(*examples("statements.md", "toml"), "shown")]:
        check(policy, "shown", Vocabulary(manifest.heads, {}, ["scams"]))
    assert all(f"`{name.partition('.')[0]}" in page for name in Facts(Context()).variables())
    for name, score in manifest.scores.items():
        if name.endswith(("auroc", "macro_f1")):
            assert f"{score:.3f}" in (DOCS / "models.md").read_text(), name


def test_the_recipe_shown_loads(tmp_path):
    (tmp_path / "ours.toml").write_text(*examples("training.md", "toml"))
    assert load_recipe(str(tmp_path / "ours.toml")).heads[-1].name == "topic"


@pytest.mark.parametrize("number", range(3))
def test_the_platform_examples_run(stack, tmp_path, number):
    (tmp_path / "cat.png").write_bytes(meme("MEMESIFT TEST FLAG", "FROM THE MANUAL"))
    variables = environment(stack.home)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    (tmp_path / "example.py").write_text(examples("platform.md", "python")[number])
    printed = subprocess.check_output(
        [sys.executable, "example.py"], cwd=tmp_path, env=variables, timeout=90
    )
    assert printed.endswith(b"review\n")


def test_the_ten_queries_find_rows(stack):
    picture = encode(scenery(70, "MEMESIFT TEST FLAG", "IN TEN QUERIES"))
    for id_ in ("pic-17", "queried", "queried and removed"):
        stack.post(id_, picture, post_id="post-3", author="someone")
    stack.decide("queried and removed", "remove", "post", "spam")
    stack.revision("queried and removed", 2)
    queries = [each for each in examples("sql.md", "sql")[0].split(";") if each.strip()]
    assert len(queries) == 10 and all(map(stack.sql, queries))


def test_every_link_and_command_exists():
    pages = [*DOCS.glob("*.md"), DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md"]
    listed = succeed("unused", "--help")
    for page in pages:
        text = page.read_text()
        for target, _, heading in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", text):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            words = linked.read_text().lower().replace("-", " ") if heading else ""
            assert not heading or f"# {heading.replace('-', ' ')}\n" in words
        assert all(f" {name} " in listed for name in re.findall(r"`memesift ([a-z]+)", text))
