"""Make a hard suite: mine pairs, draft their labels, and have people review them."""
