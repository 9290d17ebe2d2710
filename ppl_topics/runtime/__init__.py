"""What a family and a method provide, and the machinery that runs their chains."""
