"""What ``runjobs`` needs of the places that it takes jobs from."""
