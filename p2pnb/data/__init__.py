"""Tables and their summaries: reading, typing, splitting and making up data."""
