"""Which documents are used: the held-out set, then the quotas."""
