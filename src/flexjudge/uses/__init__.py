"""Put a judge to work: best-of-N, preferences for DPO, and mining a hard benchmark."""
