"""Training data that the trainer draws itself."""

from memesift_models.ocr.rapid import RapidReader
from memesift_trainer.synthetic.draw import without_caption
from tests.pictures import note


def test_a_caption_is_painted_out():
    assert RapidReader().read(without_caption(note("Nobody expects this"))).lines == ()
