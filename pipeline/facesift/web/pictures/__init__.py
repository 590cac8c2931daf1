"""Faces, heat maps and clips, read again from the videos for the report and the review pages."""
