"""One module for each lesson, named like the lesson without its number, holding a tuple called EXERCISES."""
