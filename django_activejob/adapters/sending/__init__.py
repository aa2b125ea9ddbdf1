"""How a due job reaches its broker, through commits, waits and outages."""
