"""Where new wording comes from: one kind of edit a proposer, and a portfolio that learns."""
