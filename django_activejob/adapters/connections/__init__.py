"""A worker's database connections: keeping them fit, and cutting off those that hang."""
