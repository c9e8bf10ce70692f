"""lab"""

from collections.abc import Iterator

import numpy as np

from vgcli.models.zero_shot.detections import Detections
from vgcli.models.zero_shot.field import Field, sigmoid, softmax
from vgcli.models.zero_shot.reading import Reading

P = dict(K=32, M=16, inst=1.5, sharp=2.0, lt=1.5, eps=0.05)
Cues = Iterator[tuple[str, np.ndarray]]
AXES = {"left": "side", "right": "side", "top": "height", "bottom": "height"}


def prompts(r):
    things = [r.subject, *(link.landmark for link in r.links)]
    return list(
        dict.fromkeys(
            [
                r.text,
                r.description,
                *(p for t in things for p in (t.name, t.noun)),
                "person",
                "object",
            ]
        )
    )


def along(f, place):
    l, t, r, b = f.boxes.T
    match place:
        case "left":
            return -f.x
        case "right":
            return f.x
        case "top":
            return -f.y
        case "bottom":
            return f.y
        case "middle":
            return -np.hypot(f.x - 0.5, (f.y - 0.5) / 2) * 2
        case "near":
            return b
        case "far":
            return -b
        case "large":
            return f.sizes / 6
        case "small":
            return -f.sizes / 6
        case "edge":
            return -np.minimum(np.minimum(l, 1 - r), 0.1) * 5


def cues(r: Reading, found: Detections):
    s = r.subject
    f = Field(found, [r.description, s.name, s.noun] + ["person"] * r.is_person, P["K"])
    return f, list(_all(r, found, f))


def _all(r, found, f):
    s = r.subject
    noun = f.logits(s.noun)
    yield "match.text", f.logits(r.text)
    yield "match.description", f.logits(r.description)
    yield "noun.name", f.logits(s.name)
    yield "noun.noun", noun
    yield "object.object", f.logits("object")
    yield "object.notperson", f.logits("person") * (not r.is_person)
    if r.is_person:
        yield "person.person", f.logits("person")
        yield "person.noun", noun
        yield "person.size", f.sizes
        yield "person.desc", f.logits(r.description)
    yield "area.size", f.sizes
    yield "area.area", f.areas
    yield "area2.small", np.minimum(f.sizes + 3.5, 0)
    if r.is_terse:
        yield "terse.size", f.sizes
        yield "terse.small", np.minimum(f.sizes + 3.5, 0)
    if not s.places:
        yield "central.x", abs(f.x - 0.5)
        yield "central.y", abs(f.y - 0.5)
    inside, holds, iou = f.among_themselves
    kind = (noun + f.logits("person")) / 2 if r.is_person else noun
    kind = kind + np.minimum(f.sizes + 3.5, 0)
    stronger = kind[None] > kind[:, None]
    copy = (iou * stronger).max(axis=1)
    yield "whole.copy", copy
    yield "whole.part", (inside**2 * stronger).max(axis=1)
    yield "whole.group", (holds**2 * stronger).max(axis=1)
    yield "support.support", np.log(iou**2 @ softmax(kind) + 1e-3)
    inst = sigmoid(P["sharp"] * (kind - kind.max() + P["inst"])) * sigmoid((0.45 - copy) * 15)
    yield "inst.inst", inst
    rivals = inst * (iou < 0.5)
    for n, place in enumerate(s.places):
        a = along(f, place)
        name = AXES.get(place, place)
        fam = {
            "side": "sides",
            "height": "sides",
            "near": "depth",
            "far": "depth",
            "large": "size",
            "small": "size",
        }.get(name, name)
        ahead = rivals * sigmoid((a[None] - a[:, None]) * 30)
        count = ahead.sum(axis=1)
        if n == 0 and s.ordinal > 1:
            yield "ordinal.miss", np.minimum(abs(count - (s.ordinal - 1)), 2)
            yield "ordinal.first", np.minimum(count, 1)
            yield "ordinal.along", a
            yield "ordinal.inst", inst
            continue
        yield f"{fam}.{name}", a
        yield f"rank.{name}", np.log1p(count)
        if place in AXES:
            c = a + (1 if place in ("left", "top") else 0)
            yield f"half.{name}", np.minimum(c - 0.55, 0)
            yield f"sidesize.{name}", f.sizes
        if name in ("near", "far"):
            yield f"depth.{name}_size", f.sizes
        if name == "middle":
            d = np.sign(f.x[None] - f.x[:, None])
            yield (
                "between.between",
                np.minimum(np.minimum((rivals * (d > 0)).sum(1), (rivals * (d < 0)).sum(1)), 1),
            )
    for relation, t in r.links:
        g = Field(found, [t.name, t.noun], P["M"])
        ln, lk = g.logits(t.name), g.logits(t.noun)
        u = P["lt"] * ln + sum(4 * along(g, p) for p in t.places)
        ins, hold, io = f.overlaps(g)
        dx, dy = g.x[None] - f.x[:, None], g.y[None] - f.y[:, None]
        gx = np.maximum(
            g.boxes[None, :, :2] - f.boxes[:, None, 2:], f.boxes[:, None, :2] - g.boxes[None, :, 2:]
        ).clip(min=0)
        gap = np.hypot(gx[..., 0], gx[..., 1])
        q = softmax(u)
        other = io < 0.7

        def E(rel):
            return np.log(rel @ q + P["eps"])

        if relation in ("with", "without"):
            sign = 1 if relation == "with" else -1
            k = "wear" if t.is_worn else "with"
            if sign < 0:
                yield "without.holds", E(hold**2)
                continue
            yield f"{k}.holds", E(hold**2)
            yield f"{k}_own.own", f.logits(t.name)
            yield f"{k}_own.ownnoun", f.logits(t.noun)
            yield f"{k}_near.near", E(np.exp(-np.hypot(dx, dy) * 5))
            yield f"{k}_touch.touch", E(np.exp(-gap * 20))
            claim = hold**2 * np.exp(-abs(dx) * 8) * (inst[:, None] + 0.05)
            yield f"{k}_owner.owner", E(hold**2 * np.exp(-abs(dx) * 8) / (claim.sum(0) + 0.1))
            w = hold**2 * io * softmax(lk)
            c = ln - lk
            yield f"{k}_contrast.c", (w @ (c - c @ softmax(lk))) / (w.sum(1) + 1e-3)
            continue
        yield "relnear.near", E(np.exp(-gap * 10) * other)
        yield "relnot.self", io @ q
        yield "relnot.own", f.logits(t.name)
        db = g.boxes[None, :, 3] - f.boxes[:, None, 3]
        d = {
            "left_of": dx,
            "right_of": -dx,
            "above": dy,
            "below": -dy,
            "behind": db,
            "in_front_of": -db,
        }.get(relation)
        if d is not None:
            k = (
                "side"
                if relation in ("left_of", "right_of")
                else "height"
                if relation in ("above", "below")
                else "depth"
            )
            yield f"reldir.{k}", E(sigmoid(d * 20) * other * np.exp(-gap * 5))
