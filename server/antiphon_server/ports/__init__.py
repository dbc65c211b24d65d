"""What every port shares: its listener, its connections, and the budget for their bytes."""
