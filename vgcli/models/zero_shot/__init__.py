"""An open-vocabulary detector proposes, and rules choose."""
