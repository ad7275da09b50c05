"""Elements, views, scalars and errors. Nothing here needs a device."""
