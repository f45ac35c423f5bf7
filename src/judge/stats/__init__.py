"""What ratings and scores show, and how surely."""
