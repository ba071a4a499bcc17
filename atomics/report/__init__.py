"""What people read: views, formats, charts and the page."""
