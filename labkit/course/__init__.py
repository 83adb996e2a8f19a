"""The course machinery: exercises and their checks, and building, running and grading notebooks."""
