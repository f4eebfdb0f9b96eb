"""What the app asks in a window above the panes."""
