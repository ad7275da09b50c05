"""What families of several folders share."""
