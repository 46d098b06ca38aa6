"""What `import modelprofile` offers to a program or a notebook."""
