"""The members of `auto`, declared as data: what each is, which tables it suits, and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from mlcli.core.learner import Learner
from mlcli.core.learners.registry import make_learner
from mlcli.core.objectives.catalog import is_positive_and_skewed
from mlcli.training.problem import Problem
from mlcli.training.validation import HOLDOUT_FROM

# A table is clean if the first booster's validation loss kept falling for long, and else noisy.
# A probe is a small fit that only tells whether to fit the members marked "if promising".
# Variations are tried under --budget or -p members, from a list for each kind of table.
Stage = Literal[
    "always", "if noisy", "if clean", "probe", "if promising", "variation", "variation if noisy", "variation if clean"
]

MANY_CLASSES = 20
SMALL_ROWS, LARGE_ROWS = 12_000, 40_000
MOST_SEGMENTS = 320  # in an MLP's encoding of all columns, for time's sake
SCREENED_ROWS = 300_000  # on more, further columns would slow the booster too much


class Traits(NamedTuple):
    """What decides which members suit a table."""

    rows: int
    columns: int
    classes: int
    has_text: bool
    skewed: bool  # a positive, skewed target, like a price or a count, on which effects tend to multiply
    monotone: bool

    @classmethod
    def of(cls, problem: Problem, loss_is_set: bool, monotone: bool) -> "Traits":
        """`loss_is_set` tells that a metric or a log target settles the loss, so the target's skew does not."""
        return cls(
            rows=problem.rows,
            columns=len(problem.features.columns),
            classes=problem.target.classes,
            has_text=any(spec.type == "text" for spec in problem.features.specs),
            skewed=not loss_is_set and is_positive_and_skewed(problem.target),
            monotone=monotone,
        )

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def is_wide(self) -> bool:
        return self.columns >= max(50, self.rows / 5)

    @property
    def has_thin_classes(self) -> bool:
        """Many classes of few rows each. Trees are slow there, and seldom the best member."""
        return self.classes > MANY_CLASSES and self.rows < 50 * self.classes

    @property
    def suits_linear_classifiers(self) -> bool:
        return self.rows < 10_000 and self.cells < 3e6

    @property
    def suits_forests(self) -> bool:
        return self.rows < HOLDOUT_FROM and self.columns <= 200 and not self.has_text and not self.has_thin_classes


@dataclass(frozen=True)
class MemberSpec:
    name: str
    model: str  # as for --model
    cost: float  # roughly, in multiples of the first member's time
    params: dict[str, Any] = field(default_factory=dict)
    stage: Stage = "always"
    suits: Callable[[Traits], bool] = lambda _: True
    adapt: Callable[[Traits], dict[str, Any]] = lambda _: {}  # further parameters, which depend on the table
    trusted: bool = False  # seldom far off, so the blend leans to it where rows are few
    more_folds: int = 0  # it splits the rows anew, into so many more folds than the others
    ngrams: bool = False  # it is given word pairs and runs of characters too

    def learner(self, traits: Traits) -> Learner:
        params = self.params | self.adapt(traits)
        if self.model == "logistic" and not traits.monotone:
            from mlcli.core.learners.linear.logistic_path import LogisticPath

            return LogisticPath(**params)
        loss = {"loss": "poisson"} if traits.skewed and self.model in ("boosting", "mlp") else {}
        return make_learner(self.model, params | loss)


def _first_booster(traits: Traits) -> dict[str, Any]:
    if traits.has_thin_classes:
        return {"pairs": 0, "effort": 0.5, "max_depth": 5}
    return {"screens": 2 if traits.rows <= SCREENED_ROWS else 0}


def fine_segments(traits: Traits, most: int = 30) -> dict[str, Any]:
    return {"segments": min(most, max(MOST_SEGMENTS // traits.columns, 8))}


def forest_size(traits: Traits) -> dict[str, Any]:
    """About a million nodes at most."""
    return {"oob_score": False, "n_estimators": min(500_000 // traits.rows, 120)}


def _is_large(traits: Traits) -> bool:
    return LARGE_ROWS <= traits.rows < HOLDOUT_FROM


AUTO_C = {"C": "auto"}
ROUGH = {"max_depth": 7, "max_bins": 12, "random_strength": 2, "l2_regularization": 2, "max_features": 0.25}
PLAIN = {"max_depth": 8, "max_bins": 64, "random_strength": 0.3, "l2_regularization": 4, "pairs": 0}
DEEP = {"max_depth": 10, "max_bins": 8, "random_strength": 2, "l2_regularization": 1}
LARGE_BOOSTER = {"max_depth": 8, "effort": 2, "l2_regularization": 2}
LARGE_MLP = {"depth": 3, "width": 128, "max_steps": 45, "learning_rate": 0.006}

MEMBERS = (
    MemberSpec("boosting", "boosting", 1, adapt=_first_booster, trusted=True),
    # At any number of rows, since trees can never match an exact sum.
    MemberSpec(
        "linear", "ridge", 0.3, suits=lambda t: not t.classes and (t.has_text or t.columns < 300 or t.cells < 3e6)
    ),
    MemberSpec(
        "linear",
        "logistic",
        0.2,
        AUTO_C,
        suits=lambda t: t.classes > 0 and (t.has_text or (t.suits_linear_classifiers and t.classes <= MANY_CLASSES)),
    ),
    # With many classes, logistic regression would take several times as long as all the other members.
    MemberSpec(
        "linear", "lda", 0.1, suits=lambda t: t.classes > MANY_CLASSES and t.suits_linear_classifiers and not t.has_text
    ),
    MemberSpec("mlp", "mlp", 0.7, {}, "if noisy", lambda t: t.rows < HOLDOUT_FROM, trusted=True),
    MemberSpec("mlp", "mlp", 0.7, {"depth": 3}, "if clean", lambda t: t.rows < LARGE_ROWS, fine_segments, trusted=True),
    # Many rows with little noise repay capacity.
    MemberSpec("mlp", "mlp", 2.5, LARGE_MLP, "if clean", _is_large, partial(fine_segments, most=15), trusted=True),
    MemberSpec("large boosting", "boosting", 2.5, LARGE_BOOSTER, "if clean", _is_large, more_folds=2),
    MemberSpec("n-gram linear", "ridge", 1, suits=lambda t: not t.classes and t.has_text, ngrams=True),
    MemberSpec("n-gram linear", "logistic", 1, AUTO_C, suits=lambda t: t.classes > 0 and t.has_text, ngrams=True),
    MemberSpec("sparse linear", "lasso", 0.5, suits=lambda t: not t.classes and t.is_wide),
    MemberSpec(
        "sparse linear",
        "logistic",
        0.5,
        AUTO_C | {"penalty": "l1"},
        suits=lambda t: 0 < t.classes <= MANY_CLASSES and t.is_wide,
    ),
    MemberSpec(
        "rough boosting",
        "boosting",
        1.2,
        ROUGH,
        suits=lambda t: t.rows <= SMALL_ROWS and t.cells <= 150_000 and t.suits_forests,
        trusted=True,
    ),
    # Under constraints there is no MLP and no forest, so a booster unlike the first takes their place.
    MemberSpec("plain boosting", "boosting", 1, PLAIN, suits=lambda t: t.monotone and t.rows < HOLDOUT_FROM),
    # Where a few random trees add to the blend, a row's nearest neighbours tell more than the members have used.
    MemberSpec(
        "probe", "extra-trees", 0.1, {"oob_score": False, "n_estimators": 6}, "probe", lambda t: t.suits_forests
    ),
    MemberSpec("extra-trees", "extra-trees", 1, {}, "if promising", lambda t: t.rows <= SMALL_ROWS, forest_size),
    MemberSpec("deep boosting", "boosting", 1, DEEP | {"screens": 2}, "if promising", lambda t: t.rows > SMALL_ROWS),
)
