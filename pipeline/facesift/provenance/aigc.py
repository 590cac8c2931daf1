"""The AIGC tag of China's GB 45438: a JSON object, under a key that has AIGC in its name.

Every container stores it as text after that key, so one search serves them all.
"""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from facesift.provenance.wording import plain_text

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")
_LABEL = re.compile(r"""Label(?:\\?"|&quot;|&#34;|&#x22;)\s{0,8}:""")
_LONGEST_TAG = 8192
_MOST_TRIES = 8
_LABELS = {"1": 1, "2": 2, "3": 3}


def find_tag(stretch: bytes) -> dict[str, Any] | None:
    for fields in _candidates(stretch):
        label = _LABELS.get(str(fields.get("Label")))
        if label or "ContentProducer" in fields:
            return {
                "label": label,
                "producer": plain_text(fields.get("ContentProducer")),
                "id": plain_text(fields.get("ProduceID")),
                "propagator": plain_text(fields.get("ContentPropagator")),
            }
    return None


def _candidates(stretch: bytes) -> Iterator[dict[str, Any]]:
    for encoding in _ENCODINGS:
        if (key := stretch.find("AIGC".encode(encoding))) < 0:
            continue
        text = stretch[key:].decode(encoding, "replace")
        is_xmp = b":AIGC" in stretch
        for label in islice(_LABEL.finditer(text), _MOST_TRIES):
            if (start := text.rfind("{", 0, label.start())) < 0:
                continue
            with suppress(ValueError, RecursionError):
                tag = text[start : start + _LONGEST_TAG]
                if is_xmp:
                    tag = html.unescape(tag)
                elif "\\" in label[0]:  # as a string within other JSON
                    tag = tag.replace('\\"', '"')
                yield json.JSONDecoder(strict=False).raw_decode(tag)[0]
