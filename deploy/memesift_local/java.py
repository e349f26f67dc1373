"""Build the Java command lines and properties files that Kafka and TorchServe need."""

from collections.abc import Mapping
from pathlib import Path

from memesift_local import downloads


def java_command(heap: str, class_path: Path) -> list[str | Path]:
    """Return the start of a Java command line, tuned for a quick start and little memory."""
    return [
        downloads.java(),
        f"-Xmx{heap}",
        "-Xms64m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-XX:+ExitOnOutOfMemoryError",
        "-Djava.net.preferIPv4Stack=true",
        "-cp",
        class_path / "*",
    ]


def write_properties(file: Path, values: Mapping[str, object]) -> None:
    file.write_text("".join(f"{name}={value}\n" for name, value in values.items()))
