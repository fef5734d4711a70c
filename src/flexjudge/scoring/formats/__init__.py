"""Other harnesses' logs. Each reader turns one format into rows of our judgments format."""
