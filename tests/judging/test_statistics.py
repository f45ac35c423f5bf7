import json

import numpy as np
import pytest
from samples import corpora, jsonl
from scipy import stats
from statsmodels.stats.multitest import multipletests

import judge
from judge.heldout import Document
from judge.stats.agreement import krippendorff_alpha
from judge.stats.clustered import Estimate, correct_together, estimate
from judge.study import bits


def table(path, scores):
    """`scores` has, for each rater and model, an array over seeds, tasks and samples."""
    rows = [
        {"model": model, "seed": seed, "task": f"t{task}", "sample": sample}
        | {"criterion": "fluency", "rater": rater, "score": None if np.isnan(score) else score}
        for (rater, model), array in scores.items()
        for (seed, task, sample), score in np.ndenumerate(array)
    ]
    path.write_bytes(jsonl(rows))
    return path


def test_the_tables_equal_scipys(tmp_path):
    chooser = np.random.default_rng(0)
    keys = [(rater, model) for rater in ("anna", "llm") for model in "abc"]
    scores = {key: chooser.integers(1, 6, (1, 6, 10)).astype(float) for key in keys}
    scores["anna", "a"][0, 0, :3] = np.nan
    found = judge.compare_ratings([table(tmp_path / "r.jsonl", scores)])
    a, b = scores["anna", "a"], scores["anna", "b"]
    mean, difference = found.means[0], found.differences[0]
    assert (mean.texts, mean.missing) == (57, 3)
    assert (mean.mean, mean.sd) == pytest.approx((np.nanmean(a), np.nanstd(a, ddof=1)))
    plain = stats.ttest_ind(a, b, axis=None, nan_policy="omit")
    assert (difference.t, difference.t_test_p) == pytest.approx(tuple(plain))
    paired, ours = stats.ttest_rel(np.nanmean(a, (0, 2)), b.mean((0, 2))), difference.clustered
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (paired.pvalue, *paired.confidence_interval())
    )
    least = min((d.clustered for d in found.differences[:3]), key=lambda estimate: estimate.p)
    assert least.p_holm == pytest.approx(min(3 * least.p, 1))
    raters = (np.ravel([scores[rater, model] for model in "abc"]) for rater in ("anna", "llm"))
    expected = stats.spearmanr(*raters, nan_policy="omit").statistic
    assert (found.correlations[0].spearman, found.correlations[0].texts) == (
        pytest.approx(expected),
        177,
    )


def test_holms_correction_is_that_of_statsmodels():
    chances = [0.04, 0.001, 0.6, 0.04, 0.011, 0.01, 0.9]
    family = [Estimate(0, p=p) for p in (*chances, None)]
    correct_together(family)
    expected = [*multipletests(chances, method="holm")[1], None]
    assert [member.p_holm for member in family] == pytest.approx(expected)


def test_alpha_on_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011), where it is 0.849."""
    observers = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    scores = np.array([[np.nan if c == "." else int(c) for c in row] for row in observers])
    assert krippendorff_alpha(scores) == pytest.approx(0.849, abs=5e-4)


@pytest.mark.parametrize(("seeds", "items", "luck"), [(1, 6, 0), (3, 6, 0.15), (3, 60, 0.15)])
def test_with_no_true_difference_about_one_test_in_twenty_rejects(seeds, items, luck):
    chooser = np.random.default_rng(0)

    def model():
        parts = ((luck, (seeds, 1)), (0.25, (1, items)), (0.2, (seeds, items)))
        return sum(chooser.normal(0, spread, size) for spread, size in parts)

    assert 0.025 < np.mean([estimate(model(), model()).p < 0.05 for _ in range(2000)]) < 0.07


def test_a_sheet_with_one_seed_for_each_prompt_still_counts_the_seeds():
    chooser, rated = np.random.default_rng(0), np.arange(60) % 3 == np.arange(3)[:, None]

    def model():
        scores = chooser.normal(0, 0.3, (3, 1)) + chooser.normal(0, 0.8, (3, 60))
        return np.where(rated, scores, np.nan)

    assert 0.025 < np.mean([estimate(model(), model()).p < 0.05 for _ in range(2000)]) < 0.08


def test_scores_that_agree_exactly_prove_nothing():
    assert estimate(np.array([[4.0, 5]]), np.array([[3.0, 4]])).p is None


def test_one_lucky_seed_is_not_a_better_corpus(tmp_path):
    noise = np.random.default_rng(0).uniform(2, 3, (2, 3, 30, 4))
    for lifts, clear in (([1.5, 0, 0], False), ([0.5, 0.5, 0.5], True)):
        scores = {("r", "a"): noise[0] + np.reshape(lifts, (3, 1, 1)), ("r", "b"): noise[1]}
        (difference,) = judge.compare_ratings([table(tmp_path / "r.jsonl", scores)]).differences
        assert difference.t_test_p < 1e-6 and difference.clustered.significant == clear


def test_bits_per_byte_are_a_ratio_of_sums_with_the_bootstraps_interval():
    chooser = np.random.default_rng(0)
    sizes = chooser.integers(50, 900, 400)
    spent = sizes * chooser.normal(2, 0.3, 400)
    documents = [
        Document("", "ab"[n % 2], "edited", True, "x" * size) for n, size in enumerate(sizes)
    ]
    overall, *_ = bits.tabulate(documents, {"arm": spent[None]}, {"a": 75, "b": 25})

    def figure(a, b):
        return 0.75 * spent[a].sum() / sizes[a].sum() + 0.25 * spent[b].sum() / sizes[b].sum()

    halves, found = (np.arange(0, 400, 2), np.arange(1, 400, 2)), overall.bits_per_byte["arm"]
    drawn = [figure(*(chooser.choice(half, 200) for half in halves)) for _ in range(3000)]
    assert found.value == pytest.approx(figure(*halves))
    assert (found.low, found.high) == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=0.004)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 5), (2, 3, 2)])
def test_too_little_or_constant_data_gives_no_made_up_figure(tmp_path, shape):
    scores = {(r, m): np.full(shape, np.nan if m == "c" else 3.0) for r in "xy" for m in "abc"}
    path = table(tmp_path / "r.jsonl", scores)
    found = json.loads(corpora("compare", path, "--json").stdout, parse_constant=pytest.fail)
    assert found["alpha"] == {"fluency": None}
    assert {d["t_test_p"] for d in found["differences"]} == {None}
    assert "*" not in str(
        [row for row in corpora("compare", path).stdout.splitlines() if "a − b" in row]
    )
    assert corpora("compare", path, "--report", tmp_path / "r.html").exit_code == 0
