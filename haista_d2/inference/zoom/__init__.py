"""The zoom model at inference: its crops, its passes and its network."""
