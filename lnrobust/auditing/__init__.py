"""Finding wrong labels in a user's own data, and having people read it again."""
