"""Tiny encoders with random weights, and memes whose label shows in both picture and words."""

import csv
import json
import random
import string

import pytest
import timm
import torch
import transformers
from PIL import Image, ImageDraw
from safetensors.torch import save_file
from tokenizers import BertWordPieceTokenizer

WORDS = ["".join(random.Random(n).choices(string.ascii_lowercase, k=6)) for n in range(60)]
SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}
COLUMNS = ["emotion", "text_emotion", "sentiment", "humour", "sarcasm", "offensive", "motivational"]


def write(file, header, rows):
    with file.open("w", newline="") as output:
        csv.writer(output).writerows([header, *rows])


def picture(label, rng):
    """Class 1 has a red patch on the left, and class 0 a blue one."""
    image = Image.frombytes("L", (8, 8), rng.randbytes(64)).resize((64, 64)).convert("RGB")
    ImageDraw.Draw(image).rectangle((0, 8, 24 + rng.randrange(8), 56), ("blue", "red")[label])
    return image


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    vision = SMALL | {"image_size": 64, "patch_size": 16}
    text = SMALL | {"vocab_size": 70}
    models = {
        "vit": transformers.ViTModel(transformers.ViTConfig(**vision)),
        "clip": transformers.CLIPModel(
            transformers.CLIPConfig(text_config=text, vision_config=vision)
        ),
        "bert": transformers.BertModel(transformers.BertConfig(**text)),
        "roberta": transformers.RobertaModel(transformers.RobertaConfig(**text)),
        "distilbert": transformers.DistilBertModel(
            transformers.DistilBertConfig(
                vocab_size=70, dim=32, n_layers=1, n_heads=2, hidden_dim=64
            )
        ),
    }
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "carrot", "turnip", *WORDS]
    for name, model in models.items():
        model.save_pretrained(folder / name)
        vocabulary = {token: index for index, token in enumerate(tokens)}
        BertWordPieceTokenizer(vocabulary).save(str(folder / name / "tokenizer.json"))
    resnet = timm.create_model("test_resnet")
    (folder / "timm").mkdir()
    save_file(resnet.state_dict(), folder / "timm/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": resnet.pretrained_cfg}
    (folder / "timm/config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """A user's folder, with faces beside it."""
    root, rng = tmp_path_factory.mktemp("data"), random.Random(0)
    for name, columns in (("memes", COLUMNS), ("faces", ["emotion"])):
        (root / name).mkdir()
        rows = []
        for number in range(120):
            label = number % 2
            picture(label, rng).save(root / name / f"{number}.png")
            words = [*rng.sample(WORDS, 4), ("carrot", "turnip")[label]]
            rows.append([f"{number}.png", " ".join(rng.sample(words, 5)), *[label] * len(columns)])
        write(root / name / "labels.csv", ["image", "text", *columns], rows)
    return root / "memes"
