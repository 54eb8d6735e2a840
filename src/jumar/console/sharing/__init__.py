"""Makes rendered pages safe to share. It works on the finished HTML, so it holds for any page."""
