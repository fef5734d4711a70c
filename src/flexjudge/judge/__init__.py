"""Judging: the tasks, the one prompt builder, the one parser, the one reducer, and a judge that is local or remote."""
