"""What a pull request needs: the domains that it touches, and lint of the project's SQL."""
