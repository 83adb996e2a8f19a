"""Category names as people type them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from labkit.core.errors import LabError

INDOOR = (
    *("chair", "couch", "potted plant", "bed", "dining table"),
    *("toilet", "tv", "refrigerator", "teddy bear", "suitcase"),
)
RENAMED = {"table": "dining table", "desk": "dining table", "plant": "potted plant"}  # our furniture, in COCO's words
SYNONYMS = {
    "chair": ("armchair", "seat", "office chair"),
    "couch": ("sofa", "settee"),
    "potted plant": ("plant", "houseplant", "pot plant"),
    "dining table": ("table", "desk"),
    "toilet": ("wc", "loo", "lavatory"),
    "tv": ("television", "telly", "monitor", "tv monitor", "screen"),
    "refrigerator": ("fridge",),
    "teddy bear": ("teddy", "plush toy", "stuffed animal"),
    "suitcase": ("luggage", "baggage"),
    "person": ("people", "human"),
    "cell phone": ("phone", "mobile phone", "smartphone"),
    "cup": ("mug",),
    "bicycle": ("bike",),
    "motorcycle": ("motorbike",),
    "backpack": ("rucksack",),
}


def plain_name(name: str) -> str:
    """Lower case, with single spaces in place of any punctuation: "Teddy_Bear " gives "teddy bear"."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def find_category(name: str, known: Sequence[str]) -> str:
    """The one of the `known` categories that `name` means, whatever its case, spacing, article or plural."""
    spellings = {word: category for category in known for word in SYNONYMS.get(category, ())}
    spellings |= {category: category for category in known}
    spellings = {word.replace(" ", ""): category for word, category in spellings.items()}
    name = str(name)[:80]
    typed = plain_name(name).replace(" ", "")
    bare = re.sub(r"^(a|an|the) ", "", plain_name(name)).replace(" ", "")
    for word in (typed, bare, bare.removesuffix("s"), bare.removesuffix("es")):
        if word in spellings:
            return spellings[word]
    nearest = dict.fromkeys(spellings[word] for word in get_close_matches(bare, list(spellings), n=9, cutoff=0))
    raise LabError(f"Unknown category {name!r}. The nearest are: {', '.join(list(nearest)[:3])}.")
