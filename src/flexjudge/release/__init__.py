"""What happens to a registered version: promotion, rollback, gating again and the audit."""
