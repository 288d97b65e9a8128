"""Whether train's reported scores can be believed: on noise, and against the true score on simulated tables.

python benchmarks/honesty.py [--tables 100] [--model auto]
"""

import argparse

import numpy as np
import pandas as pd

import mlcli

METRICS = {"classification": ("auc", "log_loss", "accuracy"), "regression": ("rmse", "mae", "r2")}


def simulate(seed: int, rows: int, task: str, strength: float) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 8))
    level = random.integers(6, size=rows)
    signal = x @ random.normal(size=8) / 3 + x[:, 0] * x[:, 1] * random.random() + random.normal(size=6)[level] / 2
    y = strength * signal + random.logistic(size=rows) / 1.5
    frame = pd.DataFrame(x).add_prefix("x").assign(level=np.array(list("abcdef"))[level])
    return frame.assign(y=y if task == "regression" else np.where(y > 0.5, "yes", "no"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=100, help="for each of noise, classification and regression")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    sizes = [(150, 300, 600, 1500)[seed % 4] for seed in range(options.tables)]

    noise = [mlcli.train(simulate(k, n, "classification", 0), "y", model=options.model) for k, n in enumerate(sizes)]
    print(f"noise: mean reported auc {np.mean([r.to_dict()['metrics']['auc']['value'] for r in noise]):.3f}")
    for task, names in METRICS.items():
        found = []
        for seed, rows in enumerate(sizes):
            frame = simulate(seed, rows + 10_000, task, 1)
            trained = mlcli.train(frame[:rows], "y", model=options.model)
            found.append(
                (trained.to_dict()["metrics"], mlcli.evaluate(trained.model, frame[rows:]).to_dict()["metrics"])
            )
        for name in names:
            covered = np.mean([said[name]["low"] <= true[name]["value"] <= said[name]["high"] for said, true in found])
            lean = np.mean([said[name]["value"] - true[name]["value"] for said, true in found])
            print(f"{name}: the interval covers the true score in {covered:.0%}; reported minus true {lean:+.4f}")


if __name__ == "__main__":
    main()
