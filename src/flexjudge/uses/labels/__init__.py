"""Ask people for labels: what they are shown, what they answer, and how well they agree."""
