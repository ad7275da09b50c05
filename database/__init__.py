"""The per-device JSON files of tuned parameters. Nothing here needs a device."""
