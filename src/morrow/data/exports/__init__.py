"""What annotation tools and public data sets ship, rewritten as the usual columns."""
