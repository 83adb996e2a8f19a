"""Answers as students write them, one module for each lesson. docs/authoring.md gives the format."""
