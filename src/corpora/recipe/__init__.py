"""What to build: the recipe, and the designs, languages and quality rules that it names."""
