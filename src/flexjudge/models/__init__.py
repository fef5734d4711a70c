"""Models and how they are run: references, sessions, the reply cache and the back ends. No verdict is read here."""
