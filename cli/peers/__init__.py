"""Other libraries that the benchmark times. Each is optional, and looked for at run time."""
