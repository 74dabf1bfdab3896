"""What the docks look like."""
