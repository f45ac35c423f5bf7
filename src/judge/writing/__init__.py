"""Writing tasks, and the texts that models write for them."""
