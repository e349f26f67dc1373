"""Load the settings from `MEMESIFT_*` variables and from one TOML file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from memesift_core.errors import UserError, first_problem
from memesift_core.hardware import Device, Precision, cores, fastest_precision
from memesift_core.toml_file import read_toml

_HTTP = r"^(https?://[^\s/]+/?)?$"
_TOPIC = r"^[A-Za-z0-9._-]{1,249}$"


class Settings(BaseSettings):
    """Holds every setting. The fields' descriptions are also the table in docs/settings.md."""

    model_config = SettingsConfigDict(env_prefix="MEMESIFT_", env_ignore_empty=True, frozen=True)

    home: Path = Field(
        default_factory=lambda: user_data_path("memesift"),
        description="The folder for an installation's data, logs and ports. Default: "
        "`~/.local/share/memesift`.",
    )
    kafka: str = Field(
        "", description="The brokers of your own Kafka, each as `host:port`, separated by commas."
    )
    kafka_username: str = Field(
        "", description="The user name for SASL. Setting it also turns TLS on by default."
    )
    kafka_password: str = Field("", description="The password for SASL.", repr=False)
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN",
        description="The SASL mechanism: `PLAIN` (default), `SCRAM-SHA-256` or `SCRAM-SHA-512`.",
    )
    kafka_tls: bool | Literal["auto"] = Field(
        "auto",
        description="Whether to use TLS: `true` or `false`. By default it is on if a user name, an"
        " authority or a certificate is set.",
    )
    kafka_ca: str = Field(
        "", description="A PEM file of the certificate authorities to trust. Default: the system's."
    )
    kafka_certificate: str = Field(
        "", description="A PEM file with memesift's client certificate and its key."
    )
    incoming_topic: str = Field(
        "memes.incoming",
        pattern=_TOPIC,
        description="The topic that messages are read from. Default: `memes.incoming`.",
    )
    verdicts_topic: str = Field(
        "memes.verdicts",
        pattern=_TOPIC,
        description="The topic that verdicts are published on. Default: `memes.verdicts`.",
    )
    dead_topic: str = Field(
        "memes.dead",
        pattern=_TOPIC,
        description="The topic for the notices of dead letters. Default: `memes.dead`.",
    )
    consumer_group: str = Field(
        "memesift", min_length=1, description="The workers' consumer group. Default: `memesift`."
    )
    database_url: str = Field(
        "",
        description="The address of your own Postgres, in libpq form. It needs pgvector 0.8 or "
        "later.",
        repr=False,
    )
    torchserve_url: str = Field(
        "",
        pattern=_HTTP,
        description="The address of your own `memesift serve`, as `http://host:port`.",
    )
    policy: Path | None = Field(
        None, description="The policy file to use until you apply one. Default: the shipped policy."
    )
    bundle: Path | None = Field(
        None, description="The folder of the bundle to serve. Default: the shipped bundle."
    )
    bundle_alone: bool = Field(
        False,
        description="If `true`, a bundle that lacks some risks is served without the default "
        "bundle beside it.",
    )
    reader: Literal["rapidocr", "served", "google"] = Field(
        "rapidocr",
        description="The OCR engine: `rapidocr` (default), `served` for RapidOCR on TorchServe, or"
        " `google`.",
    )
    google_endpoint: str = Field(
        "https://vision.googleapis.com",
        pattern=_HTTP,
        description="Cloud Vision's address, if you use a regional one. No credentials are sent to"
        " an `http://` address.",
    )
    image_url_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Private hosts that an `image_url` may name, separated by commas."
    )
    device: Device = Field(
        "auto", description="Where the models run: `auto` (default), `cpu` or `cuda`."
    )
    precision: Precision = Field(
        default_factory=fastest_precision,
        description="The picture encoder's precision on a CPU: `bf16`, `int8` or `fp32`. Default: "
        "the fastest on this processor.",
    )
    threads: int = Field(
        default_factory=cores,
        gt=0,
        description="How many pictures are read at once, and how many are encoded at once. "
        "Default: one for each core.",
    )
    metrics_host: str = Field(
        "127.0.0.1",
        description="The address on which workers and the console serve metrics. Default: "
        "loopback.",
    )
    metrics_port: int = Field(
        0,
        ge=0,
        lt=2**16,
        description="The port for a worker's metrics. Default: the one in the home's `home.json`.",
    )
    serve_host: str = Field(
        "127.0.0.1", description="The address on which `memesift serve` listens. Default: loopback."
    )
    serve_port: int = Field(
        0,
        ge=0,
        lt=2**16,
        description="The port of `memesift serve`. Default: the one in the home's `home.json`.",
    )
    console_host: str = Field(
        "127.0.0.1", description="The address on which the console listens. Default: loopback."
    )
    console_port: int = Field(
        0,
        ge=0,
        lt=2**16,
        description="The console's port. Default: the one in the home's `home.json`.",
    )
    console_metrics_port: int = Field(
        0,
        ge=0,
        lt=2**16,
        description="The port for the console's metrics. Default: the one in the home's "
        "`home.json`.",
    )
    console_url: str = Field(
        "",
        pattern=_HTTP,
        description="The address at which users reach the console through your proxy. It is used "
        "in links.",
    )
    preview_days: float = Field(
        30,
        gt=0,
        description="How many days a preview is kept. It stays longer while its post waits for "
        "review. Default: 30.",
    )
    dead_letter_days: float = Field(
        14, gt=0, description="How many days a dead letter is kept. Default: 14."
    )
    keep_days: float = Field(
        0,
        ge=0,
        description="Posts that have not changed for this many days are pruned. Default: 0, which "
        "keeps them for ever.",
    )
    stuck_seconds: float = Field(
        300,
        gt=0,
        description="A worker that is stuck for this many seconds exits, so that it can be "
        "restarted. Default: 300.",
    )
    audit_rate: float = Field(
        0.005, ge=0, le=1, description="The share of allowed posts to audit. Default: 0.005."
    )
    audits_a_day: int = Field(
        100, ge=0, description="The most audits that are queued in a day. Default: 100."
    )
    retrain_hours: float = Field(
        6,
        ge=0,
        description="How many hours pass between checks for whether a retraining is due; 0 turns "
        "the checks off. Default: 6.",
    )
    retrain_decisions: int = Field(
        50, gt=0, description="How many new decisions a scheduled retrain needs. Default: 50."
    )
    promote_despite_removals: bool = Field(
        False,
        description="If `true`, a retrained bundle goes live automatically even while a rule "
        "removes posts on a model's score.",
    )

    @field_validator("home", "policy", "bundle")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("kafka")
    @classmethod
    def _brokers(cls, value: str) -> str:
        brokers = [re.sub(r"^\w+://", "", each) for each in _split(value)]
        if not all(re.fullmatch(r"[^\s/]+:\d+", broker) for broker in brokers):
            raise ValueError("write each broker as host:port")
        return ",".join(brokers)

    @field_validator("image_url_hosts", mode="before")
    @classmethod
    def _hosts(cls, value: Any) -> Any:
        return _split(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        if len({self.incoming_topic, self.verdicts_topic, self.dead_topic}) < 3:
            raise ValueError("give the incoming, verdicts and dead topics three different names")
        return self

    @property
    def kafka_uses_tls(self) -> bool:
        implied = bool(self.kafka_username or self.kafka_ca or self.kafka_certificate)
        return implied if self.kafka_tls == "auto" else self.kafka_tls

    @field_validator("kafka_ca", "kafka_certificate")
    @classmethod
    def _absolute_if_given(cls, path: str) -> str:
        return path and str(Path(path).expanduser().resolve())

    def with_local_reader(self) -> "Settings":
        """Return these settings with OCR in this process if they had it on TorchServe.

        A command that runs the models itself, such as `scan`, has no TorchServe to call.
        """
        return self.model_copy(update={"reader": self.reader.replace("served", "rapidocr")})

    def environment(self) -> dict[str, str]:
        """Return the variables that give another process these settings, in any working folder."""
        values = self.model_dump(mode="json") | {"image_url_hosts": ",".join(self.image_url_hosts)}
        # The other process must read no file, which could fill in the addresses left empty here.
        values["config"] = os.devnull
        return {
            f"MEMESIFT_{name.upper()}": "" if value is None else str(value)
            for name, value in values.items()
        }


def load_settings() -> Settings:
    """Load the settings. A variable overrides the file. Raises `UserError`.

    The file is the one that `MEMESIFT_CONFIG` names, or else `memesift.toml` in the home if there
    is one.
    """
    source = "MEMESIFT_* variables"
    try:
        settings = Settings()
        config_path = os.environ.get("MEMESIFT_CONFIG")
        file = Path(config_path) if config_path else settings.home / "memesift.toml"
        if not config_path and not file.exists():
            return settings
        source = str(file)
        values = {name.lower(): value for name, value in read_toml(file).items()}
        for name in values.keys() & {"home", "policy", "bundle", "kafka_ca", "kafka_certificate"}:
            values[name] = str(file.parent / Path(str(values[name])).expanduser())
        return Settings(**values | settings.model_dump(exclude_unset=True))
    except ValidationError as error:
        raise UserError(f"{source}: {first_problem(error)}") from None


def _split(value: str) -> list[str]:
    return re.findall(r"[^\s,;]+", value)
