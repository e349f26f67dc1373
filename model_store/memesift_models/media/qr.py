"""Read the QR codes in a frame, with ZXing-C++."""

import zxingcpp
from PIL import Image

MAX_CODES = 20


def qr_codes(frame: Image.Image) -> list[str]:
    """Return what each QR code says. It may be turned, mirrored, or light on a dark ground."""
    # As a global, this would make the binding print a warning at exit while a daemon thread runs.
    formats = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCodeModel2)
    codes = zxingcpp.read_barcodes(frame.convert("L"), formats, text_mode=zxingcpp.TextMode.Plain)
    return [code.text for code in codes if code.text]
