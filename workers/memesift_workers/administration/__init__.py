"""What an admin does to the team, by a page or by a command. Each change is recorded."""
