"""Benchmarks, run by lm-eval: ITA-Bench, its own tasks, and local files of questions."""
