"""What a span of motion shows before any storey model: its shaking, its blocks and its changes."""
