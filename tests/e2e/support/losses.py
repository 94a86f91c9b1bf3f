"""What becomes of datasets.fill on a server that cannot hold all of it."""

from .contents import without_counters
from .servers import FEATURES


def what_is_left(keys, target):
    """The contents that `target` can hold."""
    lacking = {
        kind
        for kind, feature in [("array", "arrays"), ("vectorset", "vector sets")]
        if not target.has(feature)
    }
    left = {name: key for name, key in without_counters(keys).items() if key.type not in lacking}
    for key in left.values():
        if key.type == "hash" and not target.has("field TTLs"):
            key.value = {field: (value, 0) for field, (value, _) in key.value.items()}
        if key.type == "stream" and not target.has("idempotency"):
            key.value["idempotency"] = [100, 100, 0]
        for group in key.value["groups"] if key.type == "stream" and not target.has("nack") else []:
            if any(owner == b"" for _, owner, _, _ in group["pending"]):
                group["pending"] = [
                    (id, who or b"rdbkit-nacked", *rest) for id, who, *rest in group["pending"]
                ]
                group["consumers"].append(b"rdbkit-nacked")
    return left


LOSSES = {
    "functions": {"libraries": 1},
    "field TTLs": {"field_ttls": 4},
    "vector sets": {"vector_sets": 3},
    "idempotency": {"idempotency": 1},
    "arrays": {"arrays": 1},
    "nack": {"nacked_entries": 2},
}


def losses_between(source, target_name):
    losses = {}
    for feature, counts in LOSSES.items():
        if source.has(feature) and target_name not in FEATURES[feature]:
            losses.update(counts)
    return losses
