"""Analyze pictures and text: decoding, OCR, encoders, bundles and the TorchServe handlers."""

import os

# Both libraries report usage unless told otherwise, and they look at import time.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
