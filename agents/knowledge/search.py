"""BM25 search over tips, in any mix of English and Chinese."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from Stemmer import Stemmer  # type: ignore[import-not-found]

MAX_RESULTS = 8
MIN_RELATIVE_SCORE = 0.35  # of the best score; below it, a tip shares only a frequent word with the query

_CJK_RANGES = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Chinese has no word separators, so its terms are overlapping character bigrams.
_CJK_BIGRAM = re.compile(rf"(?=([{_CJK_RANGES}]{{2}}))")
_ISOLATED_CJK_CHARACTER = re.compile(rf"(?<![{_CJK_RANGES}])[{_CJK_RANGES}](?![{_CJK_RANGES}])")
_NON_CJK_WORD = re.compile(rf"[^\W{_CJK_RANGES}]+")
_CHINESE_STOP_WORDS = re.compile("[的了吗呢吧把请]|帮我|一下|一个|然后|点击|打开")
_ENGLISH_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be but by can do for from has have how i if in into is it its me my of on or please s so
        t that the their then there this to was what when where which will with you your tap open""",
    )
)


class SearchIndex:
    def __init__(self, tips: Sequence[str]) -> None:
        import bm25s

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # the library sets DEBUG on import

        self._term_ids: dict[str, int] = {"": 0}  # a placeholder term for tips that contain only punctuation
        documents = [
            [self._term_ids.setdefault(term, len(self._term_ids)) for term in tokenize_text(tip)] or [0] for tip in tips
        ]
        self._bm25 = bm25s.BM25()
        self._bm25.index((documents, self._term_ids), show_progress=False)

    def find_best_matches(self, query: str) -> list[int]:
        """Return the indexes of up to MAX_RESULTS tips that match `query`, in descending order of score."""
        query_ids = sorted({self._term_ids[term] for term in tokenize_text(query) if term in self._term_ids})
        if not query_ids:
            return []
        scores = self._bm25.get_scores(query_ids)
        candidates = np.flatnonzero(scores >= MIN_RELATIVE_SCORE * scores.max())
        return [int(index) for index in candidates[np.argsort(-scores[candidates], kind="stable")[:MAX_RESULTS]]]


def tokenize_text(text: str) -> list[str]:
    """Return the search terms of `text`: word stems and CJK bigrams, without stop words."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"\b([^\W\d]{1,2})[-‐](?=\w)", r"\1", text) if "-" in text or "‐" in text else text  # Wi-Fi, e-mail
    stems = [_stem_word(word) for word in _NON_CJK_WORD.findall(text) if word not in _ENGLISH_STOP_WORDS]
    if text.isascii():
        return stems
    text = _CHINESE_STOP_WORDS.sub(" ", text)
    return stems + _CJK_BIGRAM.findall(text) + _ISOLATED_CJK_CHARACTER.findall(text)


@lru_cache(maxsize=100_000)
def _stem_word(word: str) -> str:
    # A Stemmer is not thread-safe, and concurrent runs search at the same time, so none is shared.
    return str(Stemmer("english").stemWord(word))
