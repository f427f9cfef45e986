"""What ``shrug-cube explain`` reads, draws and writes."""
