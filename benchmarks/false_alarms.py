"""How often the paper's t-test and our clustered test find a difference, on simulated ratings.

    python benchmarks/false_alarms.py

Two arms write 300 texts with each seed. A score is 3 plus normal effects, rounded into 1 to 5:
the prompt's for all models (SD 0.3), the prompt's for one arm (0.22, a within-prompt correlation
of 0.05), the training seed's (0.1, where there are three seeds), and the text's own (0.95).
"""

import numpy as np
from scipy import stats

from judge.stats.clustered import estimate

TRIALS, TEXTS, TRUE_DIFFERENCE = 4000, 300, 0.3


def rejection_rates(prompts, seeds, difference, chooser):
    def ratings(shared, lift):
        effects = [(0.22, (1, prompts, 1)), (0.95, (seeds, prompts, TEXTS // prompts))]
        effects += [(0.1, (seeds, 1, 1))] * (seeds > 1)
        own = sum(chooser.normal(0, spread, size) for spread, size in effects)
        return np.clip(np.rint(3 + shared + lift + own), 1, 5)

    found = []
    for _ in range(TRIALS):
        shared = chooser.normal(0, 0.3, (1, prompts, 1))
        first, second = ratings(shared, difference / 2), ratings(shared, -difference / 2)
        plain = stats.ttest_ind(first.ravel(), second.ravel()).pvalue
        found.append([plain < 0.05, estimate(first.mean(2), second.mean(2)).p < 0.05])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    chooser = np.random.default_rng(2025)
    print("| prompts | seeds | t-test, false alarms | ours, false alarms | ours, power at 0.3 |")
    print("|--:|--:|--:|--:|--:|")
    for prompts in (6, 60):
        for seeds in (1, 3):
            plain, ours = rejection_rates(prompts, seeds, 0, chooser)
            _, power = rejection_rates(prompts, seeds, TRUE_DIFFERENCE, chooser)
            print(f"| {prompts} | {seeds} | {plain:.1%} | {ours:.1%} | {power:.0%} |")
