"""What an operator does with a running deployment: `status`, `report` and `release`."""
