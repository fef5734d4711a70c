"""Models and how they are run: sessions, the reply cache and the back ends. No verdict is read here."""
