"""What `optimize` shows and writes: its table, the steps' files, a worklog and a script."""
