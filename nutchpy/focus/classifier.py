"""How relevant a page is, and how promising each of its links."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote
from zlib import crc32

from nutchpy.focus.model import Topic, count_words, landmark_of, split_words

# A link's promise weighs its page, its own words, and those of the links around it.
_PAGE, _OWN, _AROUND = 0.3, 0.35, 0.35
_LANDMARK = 0.8  # of the way from its promise to 1, for a page that only relevant examples link to
_TELLING = 0.2
LANDMARK_CLUE = crc32(b"landmark")
_NEIGHBOURS = 3
_MAX_WORDS = 10


class _Wording(NamedTuple):
    relevance: float
    clues: list[int]


class Classifier:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._anchor = lru_cache(maxsize=50_000)(self._read_anchor)
        self._address = lru_cache(maxsize=50_000)(self._read_address)

    def page(self, title: str, text: str, anchors: Iterable[str], language: str | None) -> float:
        return self._topic.relevance(count_words(title, text, anchors, language))

    def links(
        self,
        source: str,
        relevance: float,
        anchors: Iterable[tuple[str, str]],
        language: str | None,
    ) -> dict[str, tuple[float, list[int]]]:
        """Give each target a promise, and hashed clues that learning can give weight to."""
        best: dict[str, _Wording] = {}
        for url, anchor in anchors:
            wording = self._anchor(anchor, language)
            if url not in best or wording.relevance > best[url].relevance:
                best[url] = wording
        addresses = list(map(self._address, best))
        own = [max(a.relevance, b.relevance) for a, b in zip(best.values(), addresses, strict=True)]
        page = _clue("page", source)
        shared = [page, _clue("relevance", round(4 * relevance))]
        judged = {}
        for place, (url, wording) in enumerate(best.items()):
            around = own[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
            promise = _PAGE * relevance + _OWN * own[place] + _AROUND * sum(around) / len(around)
            landmark = self._topic.landmarks.get(landmark_of(url), 0)
            promise += _LANDMARK * landmark * (1 - promise)
            # Links that stand together in a list tend to share a topic.
            runs = (place // 4, (place + 2) // 4, place // 12, (place + 6) // 12)
            nearby = [page + ((4 * run + size + 1) << 32) for size, run in enumerate(runs)]
            clues = shared + nearby + wording.clues + addresses[place].clues
            judged[url] = (promise, [*clues, LANDMARK_CLUE] if landmark > _TELLING else clues)
        return judged

    def _read_anchor(self, anchor: str, language: str | None) -> _Wording:
        return self._wording("anchor", split_words(anchor, language), [])

    def _read_address(self, url: str) -> _Wording:
        _, _, host, path = url.split("/", 3)
        folder = path.partition("?")[0].rpartition("/")[0]
        places = [_clue("host", host), _clue("folder", f"{host}/{folder}")]
        return self._wording("address", split_words(unquote(path)), places)

    def _wording(self, kind: str, words: list[str], clues: list[int]) -> _Wording:
        distinct = list(dict.fromkeys(words))[-_MAX_WORDS:]
        return _Wording(
            self._topic.relevance_of_few(words), clues + [_clue(kind, word) for word in distinct]
        )


def _clue(kind: str, value: object) -> int:
    return crc32(f"{kind} {value}".encode())
