"""From the words of a search to a query of the index's search table, which holds trigrams."""

from facesift.web.index import ResultIndex

_TRIGRAM = 3
_RAREST = 8  # more would narrow little, and each common one takes time
_MOST_ENDINGS = 64  # a word with more is so common that trying each row soon fills a page
_NEXT_TRIGRAM = "SELECT term FROM trigrams WHERE term >= ? LIMIT 1"
_SOME_NAMES = f"""SELECT coalesce(folded, uri) FROM rows WHERE id IN (
    SELECT value * (SELECT max(id) FROM rows) / 64 FROM json_each('{[*range(1, 65)]}')
)"""


def narrowing_query(index: ResultIndex, words: list[str]) -> str:
    """Every name with these words in it matches. Empty if each row must be tried instead."""
    if not words or any("\0" in word for word in words) or not index.extend_search():
        return ""
    parts = {word[at : at + _TRIGRAM] for word in words for at in range(len(word) - _TRIGRAM + 1)}
    names = " ".join(name for (name,) in index.query(_SOME_NAMES))
    rarest = map(_quoted, sorted(parts, key=lambda part: (names.count(part), part))[:_RAREST])
    short = sorted((word for word in words if len(word) < _TRIGRAM), key=len)[-2:]
    return " AND ".join([*rarest, *filter(None, (_starting_with(index, word) for word in short))])


def _starting_with(index: ResultIndex, word: str) -> str:
    """Names are padded there, so each of their letters starts a trigram."""
    found = [word.ljust(_TRIGRAM)]
    after = word
    while (rows := index.query(_NEXT_TRIGRAM, [after])) and rows[0][0].startswith(word):
        if len(found) > _MOST_ENDINGS:
            return ""
        found.append(rows[0][0])
        after = f"{found[-1]}\1"
    return f"({' OR '.join(map(_quoted, found))})"


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))
