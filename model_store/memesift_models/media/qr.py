"""Read the QR codes in a frame, with ZXing-C++."""

import zxingcpp
from PIL import Image

MAX_CODES = 20

_FORMATS = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCodeModel2)


def qr_codes(frame: Image.Image) -> list[str]:
    """Return what each QR code says. It may be turned, mirrored, or light on a dark ground."""
    codes = zxingcpp.read_barcodes(frame.convert("L"), _FORMATS, text_mode=zxingcpp.TextMode.Plain)
    return [code.text for code in codes if code.text]
