"""Results for people: HTML pages, plots and terminal tables."""
