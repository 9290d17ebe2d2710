"""Training the Replicated Softmax, normalising it, and applying it to new documents."""
