"""The pages of a corpus: report.html, its card and its training-content summary."""
