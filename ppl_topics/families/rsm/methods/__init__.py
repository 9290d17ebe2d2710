"""Ways to train the Replicated Softmax."""
