"""What the terminal shows of a receipt."""
