"""Alert rules, the notification policy and messages."""
