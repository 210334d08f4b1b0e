"""Edits to a model file that leave its checksums right."""

import json
import zipfile
from dataclasses import replace

import fastml

ODD = [None, -1, 0, 2**31, 10**30, 1.5, "x", [], [[]], {}, True]


def damage_an_array(rng, members):
    data = members[rng.choice([key for key, data in members.items() if data and "." not in key])]
    place = rng.integers(len(data)) & -4
    word = int(rng.choice([-1, 0, 1, 2, 3, 5, 40, 2**31 - 1])).to_bytes(4, "little", signed=True)
    data[place : place + 4] = word


def damage_the_document(rng, members):
    parent = document = json.loads(members["model.json"])
    while True:
        key = list(parent if isinstance(parent, dict) else range(len(parent)))[
            rng.integers(len(parent))
        ]
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.8):
            break
        parent = parent[key]
    parent[key] = ODD[rng.integers(len(ODD))]
    members["model.json"] = json.dumps(document).encode()


def rewrite(path, change):
    """Edit a file's members, and pack them again with right checksums."""
    with zipfile.ZipFile(path) as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, bytes(data))


def table_of(model):
    """What a model expects of its rows, which an edit may turn into another sound thing."""
    if isinstance(model, fastml.Forecaster):
        fitted = model._fitted
        return fitted.reading, fitted.horizon
    texts = {column: text.names("") for column, text in model._schema.texts.items()}
    return replace(model._schema, texts={}), texts, model._fitted.offset
