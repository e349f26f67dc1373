import io

from PIL import Image, ImageOps

from memesift_models.media.qr import MAX_CODES
from memesift_models.ocr.preprocess import preprocess
from memesift_models.ocr.reader import NoReader
from tests.pictures import encode, qr_code, scenery


def pasted(code):
    picture = scenery(1).convert("RGB")
    picture.paste(code, (30, 30))
    return picture


def test_codes_are_read_from_every_frame_however_they_lie():
    turned = qr_code("tel:+14155552671").rotate(30, expand=True, fillcolor=255)
    first, *later = scenery(2), pasted(turned), pasted(ImageOps.invert(qr_code("привет")))
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=later, duration=500)
    assert preprocess(file.getvalue(), NoReader(), 8).qr == ("tel:+14155552671", "привет")
    assert preprocess(encode(first), NoReader(), 8).qr == ()


def test_a_picture_with_too_many_codes_is_partly_read():
    sheet = Image.new("L", (700, 700), 255)
    for number in range(MAX_CODES + 1):
        sheet.paste(qr_code(f"code {number}"), (number % 5 * 140, number // 5 * 140))
    decoded = preprocess(encode(sheet), NoReader(), 8)
    assert len(decoded.qr) == MAX_CODES and decoded.partial
