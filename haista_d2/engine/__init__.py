"""What `train_net.py` runs."""
