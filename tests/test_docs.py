"""The manual says what the code does."""

import re
import subprocess
import sys
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase

from memesift_models.bundle import DEFAULT_BUNDLE, Bundle
from memesift_workers import metrics
from memesift_workers.policy.files import load_policy
from memesift_workers.settings import DEFAULT_POLICY, Settings
from tests.harness import environment
from tests.pictures import meme

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_every_setting_and_metric_is_listed_as_declared():
    page = (DOCS / "operating.md").read_text()
    for name, field in Settings.model_fields.items():
        assert f"| `MEMESIFT_{name.upper()}` | {field.description} |" in page
    for metric in vars(metrics).values():
        if isinstance(metric, MetricWrapperBase):
            [declared] = metric.describe()
            assert re.search(f"`{declared.name}.*{re.escape(declared.documentation)}", page)


def test_the_policy_and_the_scores_shown_are_the_shipped_ones(tmp_path):
    (tmp_path / "shown.toml").write_text(example("policy.md", "toml"))
    assert load_policy(tmp_path / "shown.toml").version == load_policy(DEFAULT_POLICY).version
    for name, score in Bundle.open(DEFAULT_BUNDLE).manifest.scores.items():
        if name.endswith(("auroc", "macro_f1")):
            assert f"{score:.3f}" in (DOCS / "models.md").read_text()


def test_the_platform_examples_run(stack, tmp_path):
    (tmp_path / "cat.png").write_bytes(meme("MEMESIFT TEST FLAG", "FROM THE MANUAL"))
    variables = environment(stack.home)
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    command = [sys.executable, "-c", example("platform.md", "python")]
    assert subprocess.check_output(command, cwd=tmp_path, env=variables, timeout=60) == b"review\n"
    assert all(stack.sql(query) for query in example("platform.md", "sql").splitlines())
