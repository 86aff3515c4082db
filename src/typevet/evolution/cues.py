"""Words and surface traits that tell one label's train rows from the others'."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

_FILLER = frozenset(
    """a about after again all also am an and any are as at be because been before being but by
    can could did do does doing for from get got had has have having he her here him his how i if
    in into is it its just me more most my of on one only or other our out over own she should so
    some such than that the their them then there these they this those through to too two up us
    very was we were what when where which while who why will with would you your yours not no
    now there's it's i'm i've i'll i'd you're you've that's what's don't doesn't didn't can't
    won't isn't n't please well use used using find tell want need know like make made
    still once same""".split()  # noqa: SIM905
)
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0970-\u0dff])"  # and vowel marks
_WORD = re.compile(rf"(?<![\w@./'-])(?<!{_LETTER}){_LETTER}++(?:['-]{_LETTER}++)?(?![\w@]|\.\w)")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NAME = re.compile(r"(?<=[^\W\d_][ ,]) ?([A-Z][a-z]+)")
_AFTER_A_DETERMINER = re.compile(r"\b(?:an?|the|my|y?our) (?=((?:[^\s,.!?:;]+ ?){1,4}))")
_NO_NOUN = re.compile(r"\w{2,}[^e]ed|\w{3,}ing|\w{2,}[^p]ly|already|twice|yet")
_TRAITS = {
    "a phone number to call": re.compile(r"\d(?:[ -]?\d){8,}"),
    "a price": re.compile(r"[$£€¥₹]\s?\d|\d\s?(?:[$£€¥₹]|dollars|euros|pounds)", re.IGNORECASE),
    "a link": re.compile(r"https?:|www\.|\w\.(?:com|org|net)\b", re.IGNORECASE),
    "an email address": re.compile(r"\w@\w+\.\w"),
    "a percentage": re.compile(r"\d\s?%"),
    "a date or time": re.compile(r"\b\d{1,2}[:/]\d\d\b|\b\d{4}-\d\d-\d\d\b"),
}
_MOST_TERMS = 4_000
_COVERED_WEIGHT = 0.6


def words_of(text: str) -> list[str]:
    """None from scripts without spaces, where a run of letters is a whole clause of the row."""
    return [word for word in _as_written(text.lower()) if not _UNSPACED.search(word)]


def _as_written(text: str) -> list[str]:
    return _WORD.findall(text.replace("’", "'"))


def is_trait(cue: str) -> bool:
    return cue in _TRAITS


class CueMiner:
    """A cue occurs in several rows and is not written like a name, so it gives no row away."""

    def __init__(self, texts: Sequence[str], gold: NDArray[np.int64]) -> None:
        # A repeated row counts once, or its own words would pass for cues.
        distinct = {" ".join(text.casefold().split()): at for at, text in enumerate(texts)}
        texts, self._gold = [texts[at] for at in distinct.values()], gold[list(distinct.values())]
        # Standard errors between a cue's rate inside a label and outside it. Few rows have fewer
        # words that could pass by chance.
        self._weakest_evidence = 2.5 if len(texts) >= 100 else 1.7
        found = [_terms(text) for text in texts]
        counts = Counter(term for terms in found for term in terms)
        names = _names(texts, counts)
        common = sorted(counts, key=lambda term: (-counts[term], term))[:_MOST_TERMS]
        self._terms = [t for t in common if counts[t] >= 2 and names.isdisjoint(t.split())]
        self._texts = texts
        columns = {term: column for column, term in enumerate(self._terms)}
        self._has = np.zeros((len(texts), len(self._terms)), dtype=np.float32)
        for row, terms in enumerate(found):
            self._has[row, [columns[term] for term in terms if term in columns]] = 1

    def cues(
        self,
        label: int,
        count: int,
        *,
        rivals: Collection[int] | None = None,
        beside: Collection[str] = (),
        traits: bool = False,
        nouns: bool = False,
    ) -> list[str]:
        """The best cues that add to those in `beside`, each covering rows the others miss."""
        inside = self._gold == label
        outside = ~inside if rivals is None else np.isin(self._gold, list(rivals))
        if not (inside.any() and outside.any() and self._terms):
            return []
        open_ = self._evidence(inside, outside) >= self._weakest_evidence
        open_ &= self._has[inside].sum(axis=0) >= (3 if inside.sum() >= 20 else 2)
        open_ &= np.array([is_trait(term) == traits for term in self._terms])
        if nouns and not traits:
            open_ &= np.array([term in self._seen_as_nouns for term in self._terms])
        false_alarms = self._has[outside].sum(axis=0)
        hits = self._has[inside].sum(axis=0)
        precision = hits / (hits + false_alarms * min(1, 3 * inside.sum() / outside.sum()) + 1)
        chosen = list(beside)
        while len(chosen) < len(beside) + count:
            stems = {word[:4] for cue in chosen if not is_trait(cue) for word in _content(cue)}
            fresh = [
                term not in chosen and (traits or stems.isdisjoint(w[:4] for w in _content(term)))
                for term in self._terms
            ]
            covered = self._has[:, [term in chosen for term in self._terms]].sum(axis=1)
            worth = (inside * _COVERED_WEIGHT**covered) @ self._has * precision**2 * open_ * fresh
            if worth.max() <= 0:
                break
            chosen.append(self._terms[int(worth.argmax())])
        return chosen[len(beside) :]

    def rows_with(self, cues: Collection[str]) -> NDArray[np.bool_]:
        return np.asarray(self._has[:, [term in cues for term in self._terms]].any(axis=1))

    def false_alarms(self, label: int, cue: str) -> float:
        """The share of the rows with this cue that have another label."""
        return float((self._gold[self.rows_with([cue])] != label).mean())

    @cached_property
    def _seen_as_nouns(self) -> set[str]:
        return {noun for text in self._texts for noun in _nouns(text)}

    def _evidence(
        self, inside: NDArray[np.bool_], outside: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        pooled = self._has[inside | outside].mean(axis=0)
        spread = np.sqrt(pooled * (1 - pooled) * (1 / inside.sum() + 1 / outside.sum()) + 1e-12)
        gap = self._has[inside].mean(axis=0) - self._has[outside].mean(axis=0)
        return np.asarray(gap / spread, dtype=np.float64)


def cue_worth(texts: Sequence[str], gold: NDArray[np.int64]) -> float:
    """From 0 to 1: how well cues mined from half of the rows find their label in the other half."""
    miner, unseen = CueMiner(texts[::2], gold[::2]), gold[1::2]
    terms = [_terms(text) for text in texts[1::2]]
    lifts = []
    for label in np.unique(unseen).tolist():
        cues = {*miner.cues(label, 5), *miner.cues(label, 3, traits=True)}
        found, inside = np.array([not cues.isdisjoint(row) for row in terms]), unseen == label
        if cues and not inside.all():
            lifts.append(found[inside].mean() - found[~inside].mean())
    return max(float(np.mean(lifts)), 0.0) if lifts else 0.0


def _content(cue: str) -> list[str]:
    return [word for word in cue.split() if len(word) > 2 and word not in _FILLER]


def _names(texts: Sequence[str], rows_with: Counter[str]) -> set[str]:
    """Words that mostly have a capital inside a sentence, or that never go without one."""
    inside = Counter(name.lower() for text in texts for name in set(_NAME.findall(text)))
    cased = (text.lower() if text.isupper() else text for text in texts)
    spellings = {word for text in cased for word in _as_written(text)}
    never_plain = {word.lower() for word in spellings} - spellings
    return never_plain | {word for word, count in inside.items() if count > 0.75 * rows_with[word]}


def _nouns(text: str) -> set[str]:
    """The last word of each short phrase such as "a big prize"."""
    phrases = (
        list(takewhile(lambda word: word not in _FILLER, following.split()))
        for following in _AFTER_A_DETERMINER.findall(text.lower())
    )
    last = {phrase[-1] for phrase in phrases if 0 < len(phrase) <= 3}
    return {word for word in last if not _NO_NOUN.fullmatch(word)}


def _terms(text: str) -> set[str]:
    terms = {trait for trait, pattern in _TRAITS.items() if pattern.search(text)}
    for clause in re.split(r"[,;:!?\n]|\.\s", text):
        words = words_of(clause)
        terms.update(word for word in words if _content(word))
        terms.update(f"{a} {b}" for a, b in pairwise(words) if _content(a) and _content(b))
    return terms
