"""Ways to fool a judge: the kinds of trick, and their wordings for testing and for training."""
