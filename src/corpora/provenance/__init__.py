"""Questions that the ledger answers: explain, withdraw, diff and export."""
