"""What this PC has. Read-only."""
