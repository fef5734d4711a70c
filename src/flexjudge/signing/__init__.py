"""Keys, and what is signed with them: statements, checkpoints, and the proof that a version was released."""
