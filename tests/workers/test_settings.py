import pytest

from memesift_core.errors import UserError
from memesift_core.settings import load_settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMESIFT_HOME", str(tmp_path))
    return tmp_path / "memesift.toml"


def test_a_variable_beats_the_file(file, monkeypatch):
    file.write_text('threads = 3\nkafka = "a:1"\npolicy = "ours.toml"\nimage_url_hosts = ["cdn"]')
    monkeypatch.setenv("MEMESIFT_KAFKA", "kafka://b:2, c:3")
    settings = load_settings()
    assert (settings.threads, settings.kafka) == (3, "b:2,c:3")
    assert (settings.policy, settings.image_url_hosts) == (file.parent / "ours.toml", ("cdn",))


def test_settings_survive_the_trip_to_another_process(file, monkeypatch):
    file.write_text('image_url_hosts = ["a", "b"]\nreader = "google"')
    settings = load_settings()
    file.write_text('kafka = "production:9092"')
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings().model_dump() == settings.model_dump()


def test_verdicts_cannot_be_sent_to_the_incoming_topic(file):
    file.write_text('verdicts_topic = "memes.incoming"')
    with pytest.raises(UserError, match="three different names"):
        load_settings()


@pytest.mark.parametrize("line", ["kafak = 'a:1'", "kafka = 'no-port'", "threads = 0"])
def test_a_mistake_is_named(file, line):
    file.write_text(line)
    with pytest.raises(UserError, match=f"memesift.toml: `{line.split()[0]}`"):
        load_settings()
