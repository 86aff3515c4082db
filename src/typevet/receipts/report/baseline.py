"""TF-IDF and logistic regression on the train rows: what the question takes without a model."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from typevet.datasets.rows import TRAIN
from typevet.metrics.fitting import assign_folds, choose_calibrator, one_blas_thread
from typevet.metrics.scores import Flags, Floats, Ints, row_loss
from typevet.metrics.units import units_of
from typevet.receipts.report.texts import Texts

FEWEST_ROWS = 20
_MOST_ROWS = 20_000
_FOLDS = 3
_STRENGTHS = (3.0, 300.0)
"""scikit-learn's C: one for noisy labels and one for clean ones."""
_MOST_CHARACTERS_FOR_NGRAMS = 2_000_000
"""Character n-grams learn more from few rows, but cost ten times what words do."""
_MOST_WEIGHTS, _MOST_FEATURES = 300_000, 50_000


@dataclass(frozen=True)
class Baseline:
    """Each array has a value for each row of the data."""

    probabilities: Floats
    """For a train row, from the fold that left it out."""
    fresh: Flags
    """Whether the row shares neither state nor group with a train row."""
    train_rows: int
    features: str


def fit_baseline(texts: Texts, name: str) -> Baseline | None:
    """None without enough labelled train text, of two labels at least."""
    rows, question = texts.rows, texts.questions[name]
    usable = (at for at, r in enumerate(rows) if r.split == TRAIN and r.text and name in r.gold)
    train = np.array(sorted(usable, key=lambda at: rows[at].twin_digest)[:_MOST_ROWS], np.int64)
    gold = np.array([rows[at].gold[name] for at in train], np.int64)
    units = units_of([row.twin_digest for row in rows], [row.group for row in rows])
    if len(np.unique(units[train])) < FEWEST_ROWS or len(np.unique(gold)) < 2:
        return None
    width = len(question.labels)
    features, described = _features([row.text for row in rows], train, width)
    if features is None:
        return None

    known, fold = features[train], assign_folds(gold, units[train], _FOLDS, seed=0)
    left_out = {strength: np.empty((len(train), width)) for strength in _STRENGTHS}
    for inside in (fold == number for number in range(_FOLDS)):
        for strength, found in left_out.items():
            found[inside] = _predict(known[~inside], gold[~inside], known[inside], width, strength)
    best = min(
        left_out, key=lambda strength: row_loss(left_out[strength], gold, question.type).sum()
    )
    probabilities = _predict(known, gold, features, width, best)
    probabilities[train] = left_out[best]
    if calibrator := choose_calibrator(left_out[best], gold, question.type, units[train]):
        probabilities = calibrator.apply(probabilities)
    return Baseline(probabilities, ~np.isin(units, units[train]), len(train), described)


def _features(texts: list[str], train: Ints, labels: int) -> tuple[Any, str]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    small = sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_NGRAMS
    vectorizer = TfidfVectorizer(
        analyzer="char_wb" if small else "word",
        ngram_range=(2, 4) if small else (1, 1),
        sublinear_tf=True,
        max_features=min(_MOST_FEATURES, _MOST_WEIGHTS // labels),
    )
    try:
        vectorizer.fit([texts[at] for at in train])
    except ValueError:  # not one word in any row
        return None, ""
    return vectorizer.transform(texts), "character n-grams" if small else "words"


def _predict(known: Any, gold: Ints, asked: Any, width: int, strength: float) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    probabilities = np.zeros((asked.shape[0], width))
    if len(labels := np.unique(gold)) == 1:
        probabilities[:, labels] = 1
        return probabilities
    with warnings.catch_warnings(), one_blas_thread():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        # A weight on every row is the same as C, whose name differs between releases.
        model = LogisticRegression().fit(known, gold, np.full(len(gold), strength))
    probabilities[:, labels] = model.predict_proba(asked)
    return probabilities
