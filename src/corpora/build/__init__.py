"""The build, stage by stage. `run.py` tells the whole story in one function."""
