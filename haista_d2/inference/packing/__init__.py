"""What `haista pack` writes: a model with its description, and nothing of its training."""
