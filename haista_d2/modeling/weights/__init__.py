"""Reading pretrained weights, and fitting them into a model."""
