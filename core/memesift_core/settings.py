"""Settings, from `MEMESIFT_*` variables first and then from one TOML file."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from memesift_core.errors import UserError, first_problem
from memesift_core.hardware import Device, Precision, cores, fastest_precision
from memesift_core.toml_file import read_toml

_HTTP = r"^(https?://[^\s/]+/?)?$"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="MEMESIFT_", env_ignore_empty=True, frozen=True)

    home: Path = Field(
        default_factory=lambda: user_data_path("memesift"),
        description="An installation's data, logs and ports. Default: `~/.local/share/memesift`.",
    )
    kafka: str = Field("", description="Your own Kafka, as `host:port`, with commas for several.")
    kafka_username: str = Field(
        "", description="For SASL. TLS is then on, unless it is turned off."
    )
    kafka_password: str = Field("", description="For SASL.", repr=False)
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="`PLAIN` (default), `SCRAM-SHA-256` or `SCRAM-SHA-512`."
    )
    kafka_tls: bool | Literal["auto"] = Field(
        "auto", description="`true`, `false`, or by default: on with a login or a certificate."
    )
    kafka_ca: str = Field("", description="A PEM file of authorities. Default: the system's.")
    kafka_certificate: str = Field("", description="A PEM file with our certificate and its key.")
    database_url: str = Field(
        "", description="Your own Postgres with pgvector 0.8 or later, in libpq form.", repr=False
    )
    torchserve_url: str = Field(
        "", pattern=_HTTP, description="Your own `memesift serve`, as `http://host:port`."
    )
    policy: Path | None = Field(
        None, description="The policy until one is applied. Default: the shipped one."
    )
    bundle: Path | None = Field(None, description="A bundle's folder. Default: the shipped one.")
    bundle_alone: bool = Field(
        False, description="Serve a bundle that lacks risks without the default one beside it."
    )
    reader: Literal["rapidocr", "served", "google"] = Field(
        "rapidocr",
        description="`rapidocr` (default), `served` for the same on TorchServe, or `google`.",
    )
    google_endpoint: str = Field(
        "https://vision.googleapis.com",
        pattern=_HTTP,
        description="Cloud Vision's address, for a regional one. `http://` gets no credentials.",
    )
    image_url_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="Hosts that `image_url` may name although they are private, with commas."
    )
    device: Device = Field("auto", description="`auto` (default), `cpu` or `cuda`.")
    precision: Precision = Field(
        default_factory=fastest_precision,
        description="The picture encoder on a CPU: `bf16`, `int8` or `fp32`. Default: the fastest.",
    )
    threads: int = Field(
        default_factory=cores,
        gt=0,
        description="Pictures read, and pictures encoded, at once. Default: one for each core.",
    )
    metrics_host: str = Field(
        "127.0.0.1", description="Where a worker serves metrics. Default: loopback."
    )
    metrics_port: int = Field(0, ge=0, lt=2**16, description="Default: one that the home keeps.")
    serve_host: str = Field(
        "127.0.0.1", description="Where `memesift serve` listens. Default: loopback."
    )
    serve_port: int = Field(0, ge=0, lt=2**16, description="Default: one that the home keeps.")
    console_host: str = Field(
        "127.0.0.1", description="Where the console listens. Default: loopback."
    )
    console_port: int = Field(0, ge=0, lt=2**16, description="Default: one that the home keeps.")
    console_url: str = Field(
        "", pattern=_HTTP, description="The console's address behind your proxy, for its links."
    )
    preview_days: float = Field(
        30, gt=0, description="How long a preview stays, unless it waits for review. Default: 30."
    )
    dead_letter_days: float = Field(
        14, gt=0, description="How long a dead letter stays. Default: 14."
    )
    keep_days: float = Field(
        0, ge=0, description="Prune posts that have not changed for so long. Default: 0, for never."
    )
    stuck_seconds: float = Field(
        300,
        gt=0,
        description="A worker that stalls for so long exits, to be restarted. Default: 300.",
    )
    audit_rate: float = Field(
        0.005, ge=0, le=1, description="The share of allowed posts to audit. Default: 0.005."
    )
    audits_a_day: int = Field(100, ge=0, description="The most audits queued a day. Default: 100.")
    retrain_hours: float = Field(
        6, ge=0, description="How often `up` thinks of retraining; 0 for never. Default: 6."
    )
    retrain_decisions: int = Field(
        50, gt=0, description="How many new decisions a scheduled retrain needs. Default: 50."
    )
    promote_despite_removals: bool = Field(
        False, description="Promote a retrained bundle by itself even while a score removes."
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

    @property
    def kafka_uses_tls(self) -> bool:
        implied = bool(self.kafka_username or self.kafka_ca or self.kafka_certificate)
        return implied if self.kafka_tls == "auto" else self.kafka_tls

    @field_validator("kafka_ca", "kafka_certificate")
    @classmethod
    def _absolute_if_given(cls, path: str) -> str:
        return path and str(Path(path).expanduser().resolve())

    def with_local_reader(self) -> "Settings":
        """For a command that runs the models itself."""
        return self.model_copy(update={"reader": self.reader.replace("served", "rapidocr")})

    def environment(self) -> dict[str, str]:
        """Variables that give another process these settings, from any working directory."""
        values = self.model_dump(mode="json") | {"image_url_hosts": ",".join(self.image_url_hosts)}
        values["config"] = os.devnull  # or a file could fill in the addresses left empty
        return {
            f"MEMESIFT_{name.upper()}": "" if value is None else str(value)
            for name, value in values.items()
        }


def load_settings() -> Settings:
    """The file is `MEMESIFT_CONFIG`, or else `memesift.toml` in the home if there is one."""
    source = "MEMESIFT_* variables"
    try:
        settings = Settings()
        named = os.environ.get("MEMESIFT_CONFIG")
        file = Path(named) if named else settings.home / "memesift.toml"
        if not named and not file.exists():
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
