"""Recipes, the one loop, schedules and resuming."""
