"""Times routines beside their peers."""
