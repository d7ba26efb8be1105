"""The zoom model's training: samples, losses and initial weights."""
