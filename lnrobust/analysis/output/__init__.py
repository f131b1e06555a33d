"""Writing a report: tables, figures and the page."""
